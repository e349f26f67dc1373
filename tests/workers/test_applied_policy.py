"""Backtesting, applying, capping, rescoring and rolling back a policy, on Postgres alone."""

from datetime import UTC, datetime, timedelta

import pytest

from memesift_models.bundles.bundle import DEFAULT_BUNDLE, Bundle
from memesift_workers.domain.policy.files import parse_policy
from memesift_workers.moderation.backtest import run_backtest, suggest_policy
from memesift_workers.moderation.policies import roll_back
from memesift_workers.moderation.rescore import rescore
from memesift_workers.store import counts
from tests.site import picture

WATCHES = picture("BUY CHEAP WATCHES")
DRAFT = """
[rules.watches]
when = 'caption.contains("WATCHES") && channel == "shop"'
action = "remove"
daily_cap = 2
message = "It sells watches in {channel}."
[rules.quiet]
when = 'caption.contains("WATCHES")'
shadow = true
"""


def today():
    return datetime.now(UTC) - timedelta(1), datetime.now(UTC)


@pytest.fixture
def shop(site):
    for id_ in ("old", "kept"):
        site.post(id_, WATCHES, channel="shop")
    site.allow("kept")
    return site


def test_a_backtest_counts_changes_and_agreement_and_changes_nothing(shop):
    result = shop.call(run_backtest, shop.rulebook, parse_policy(DRAFT, "draft"), *today())
    assert result.changes == {("allow", "remove"): 1}
    assert result.settled == 1
    assert result.by_rule == {("watches", "allow"): 1, ("quiet", "allow"): 1}
    assert shop.actions("old", "kept") == ["allow", "allow"]


def test_a_new_policy_reaches_stored_posts_by_rescore_and_spares_decided_ones(shop):
    shop.apply_policy(DRAFT)
    assert shop.actions("old") == ["allow"]
    rescore(shop.database, shop.rulebook, Bundle.open(DEFAULT_BUNDLE), "ann", *today())
    assert shop.actions("old", "kept") == ["remove", "allow"]
    assert shop.verdict("old")["reasons"][0]["message"] == "It sells watches in shop."


def test_a_rule_removes_no_more_than_its_cap_and_a_resend_spends_none(site):
    site.apply_policy(DRAFT)
    actions = [site.post(f"watch {n}", WATCHES, channel="shop")["action"] for n in (1, 1, 2, 3)]
    assert actions == ["remove", "remove", "remove", "review"]


def test_a_rule_in_shadow_gives_no_reason(site):
    site.apply_policy(DRAFT)
    assert site.post("elsewhere", WATCHES)["reasons"] == []


def test_a_rollback_brings_back_the_earlier_policy(shop):
    shop.apply_policy(DRAFT)
    shop.call(roll_back, "ann")
    later = shop.post("later", WATCHES, channel="shop")
    assert later["action"] == "allow"
    assert later["policy_version"] == shop.verdict("old")["policy_version"]


def test_a_backtest_of_the_live_policy_changes_nothing_whatever_judged_the_stored_posts(shop):
    shop.apply_policy(DRAFT)
    for number in range(3):  # the last one meets the cap
        shop.post(f"watch {number}", WATCHES, channel="shop")
    result = shop.call(run_backtest, shop.rulebook, parse_policy(DRAFT, "draft"), *today())
    assert (result.fired["watches"], result.changes, result.settled) == (5, {}, 0)


def test_a_backtest_leaves_out_what_a_bank_removes_anyway(shop):
    shop.bank("banned", WATCHES, action="remove")
    result = shop.call(run_backtest, shop.rulebook, parse_policy(DRAFT, "draft"), *today())
    assert (result.changes, result.settled) == ({}, 2)


def test_a_rule_spends_its_cap_only_once_no_bank_removes_the_post(site):
    site.apply_policy(DRAFT)
    site.bank("banned", WATCHES, action="remove")
    for id_ in "abc":
        site.post(id_, WATCHES, channel="shop")
    assert site.call(counts.removals_today) == {}
    site.bank("banned", action="none")
    assert sorted(site.actions(*"abc")) == ["remove", "remove", "review"]
    assert site.call(counts.removals_today) == {"watches": 2}


def test_a_suggestion_is_the_live_policy_within_the_budget(site):
    for number in range(3):
        site.post(f"p{number}", picture(f"hate {number}", number))
    source, cards = site.call(suggest_policy, parse_policy(DRAFT, "live"), 0, *today())
    suggested = parse_policy(source, "suggested")
    result = site.call(run_backtest, site.rulebook, suggested, *today())
    assert DRAFT in source and (cards, result.changes) == (0, {("review", "allow"): 3})
