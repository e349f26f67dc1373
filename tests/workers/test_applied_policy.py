"""Backtesting, applying, capping, rescoring and rolling back a policy, on Postgres alone."""

from datetime import UTC, datetime, timedelta

import pytest

from memesift_models.bundles.bundle import DEFAULT_BUNDLE, Bundle
from memesift_workers.domain.policy.files import parse_policy
from memesift_workers.moderation.backtest import run_backtest
from memesift_workers.moderation.policies import roll_back
from memesift_workers.moderation.rescore import rescore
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
