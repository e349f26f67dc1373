"""Nothing loses, reverses or invents a moderator's decision. These need Postgres alone."""

from datetime import UTC, datetime, timedelta

import pytest

from memesift_console.report.page import report_page
from memesift_core.errors import UserError
from memesift_workers.moderation.banks import remove_from_bank
from memesift_workers.moderation.decide import Conflict
from memesift_workers.moderation.reach import reach_of
from memesift_workers.moderation.reevaluate import AT_ONCE, drain_pending
from memesift_workers.retention.erase import erase, prune_posts
from memesift_workers.store import history, previews
from memesift_workers.store.queries import reporting
from tests.pictures import b64
from tests.site import FLAG, hash_of, picture

FIRST, CROP, OTHER = picture(), picture(file=1), picture("something else entirely", template=1)
STRICT = """
[rules.hate]
when = "risk.hate > 0.6"
[rules.kids]
when = 'channel == "kids" && caption.contains("hate")'
"""


def waiting(site):
    return site.column("SELECT id FROM flagged_memes WHERE pending ORDER BY id")


def reach(site, *decision):
    return site.call(reach_of, site.rulebook, *decision)


@pytest.fixture
def removed(site):
    site.post("a", text="words", author="ann")
    site.decision = site.remove("a")
    return site


@pytest.mark.parametrize(
    "message",
    [
        b'{"text": oops',
        b"no picture",
        {"event": "report", "version": "soon"},
        {"event": "delete", "version": []},
        {"channel": "an edit with neither words nor a picture"},
        {"image_base64": "!"},
    ],
)
def test_a_faulty_message_is_answered_and_dead_lettered_and_changes_nothing(removed, message):
    before = removed.sql("SELECT * FROM items")
    removed.published()
    answer = removed.send("a", message)
    [(_, verdict), (topic, notice)] = removed.published()
    assert removed.sql("SELECT * FROM items") == before
    assert (verdict["revision"], verdict["action"], verdict["error"]) == (2, "remove", None)
    assert (topic, notice["error"]) == ("memes.dead", answer["error"])


def test_an_allowed_post_that_is_edited_to_an_unreadable_picture_goes_to_review(site):
    site.post("a")
    assert site.send("a", b"no picture")["action"] == "review"


@pytest.mark.parametrize("edit", [{"text": "words."}, {"data": OTHER}, {"channel": "elsewhere"}])
def test_an_edit_leaves_a_post_removed_and_queues_it(removed, edit):
    removed.post("a", **{"text": "words"} | edit)
    assert (removed.actions("a"), removed.codes("a")) == (["remove"], ["spam", "edited"])
    assert waiting(removed) == ["a"]


def test_an_edit_escapes_no_removal_of_its_group(site):
    site.post("a")
    site.post("copy", CROP)
    site.remove("copy", "everywhere")
    assert site.post("a", OTHER)["action"] == "remove"


def test_an_edit_escapes_no_removal_by_a_bank(site):
    site.bank("banned", FIRST, action="remove")
    site.post("a")
    assert site.post("a", OTHER)["action"] == "remove"


def test_an_edit_escapes_no_removal_by_a_rule(site):
    site.apply_policy("[rules.r]\nwhen = 'text == \"spam\"'\naction = 'remove'")
    site.post("a", text="spam")
    assert site.post("a", text="spam.")["action"] == "remove"


def test_an_allow_of_the_edit_frees_the_post(removed):
    removed.post("a", text="sorry")
    removed.allow("a")
    assert (removed.actions("a"), waiting(removed)) == (["allow"], [])


def test_undoing_the_removal_frees_the_edited_post(removed):
    removed.post("a", OTHER)
    removed.undo(removed.decision)
    assert (removed.actions("a"), waiting(removed)) == (["allow"], [])


def test_a_removal_outlasts_a_delete_and_a_repost(removed):
    removed.send("a", None)
    assert removed.post("a", text="words")["action"] == "remove"


def test_a_removal_outlasts_pruning(removed):
    assert removed.call(prune_posts, 0) == 1
    assert removed.post("a", text="words.")["action"] == "remove"


def test_strikes_trends_and_reports_outlast_a_delete(removed):
    removed.apply_policy("[rules.struck]\nwhen = 'author_removals == 1'")
    removed.send("a", None)
    assert removed.post("b", OTHER, author="ann")["reasons"][0]["code"] == "struck"
    assert removed.column("SELECT posts FROM tallies WHERE action = 'remove'") == [1]
    with removed.database.begin() as connection:
        reporting.gather_range(connection, datetime.now(UTC) - timedelta(1), datetime.now(UTC))
        assert "2 posts in 2 copy groups; 2 flagged" in report_page(connection, "today", False)


def test_undoing_a_removal_takes_back_its_strike_even_after_a_delete(removed):
    removed.send("a", None)
    removed.undo(removed.decision)
    assert removed.call(history.strikes, ["ann"]) == {"ann": 0}


def test_a_delete_takes_the_words_from_the_history_and_leaves_the_events(removed):
    removed.report("a", "appeal", "please")
    query = "SELECT event, action, coalesce(text, note) AS words FROM history ORDER BY at, revision"
    assert {row["words"] for row in removed.sql(query)} == {"words", "please", None}
    removed.send("a", None)
    rows = removed.sql(query)
    assert {row["words"] for row in rows} == {None}
    assert sorted(row["event"] for row in rows) == ["appeal", "decision", *["verdict"] * 4]


def test_erasing_clears_the_history_the_strikes_and_the_trends(removed):
    removed.send("a", None)
    erase(removed.database, [], [], ["ann"])
    assert removed.sql("SELECT * FROM history") == []
    assert removed.column("SELECT sum(abs(posts)) FROM tallies") == [0]


def test_a_split_takes_the_decision_along_and_frees_the_rest(site):
    site.post("innocent")
    site.post("decided", CROP)
    site.remove("decided", "everywhere")
    site.split("decided")
    assert site.actions("decided", "innocent") == ["remove", "allow"]
    assert site.post("again", CROP)["action"] == "remove"


def test_splitting_off_the_first_member_gives_the_group_a_new_one(site):
    site.post("first", picture(file=10))
    old = site.post("second", CROP)["copy_group"]
    new = site.split("first")
    assert site.post("first resaved", picture(file=11))["copy_group"] == new != old
    assert site.post("second resaved", picture(file=2))["copy_group"] == old


@pytest.fixture
def banned(site):
    site.post("crop", CROP)
    site.bank("banned", FIRST, action="remove", sealed=True)
    site.post("banned")
    return site


def test_a_bank_holds_against_an_allow_of_a_copy(banned):
    banned.allow("crop", "everywhere", who="admin")
    assert (banned.actions("banned"), banned.post("again")["action"]) == (["remove"], "remove")


def test_only_an_admin_overrides_a_bank_and_only_for_the_named_post(banned):
    with pytest.raises(UserError, match="bank banned holds"):
        banned.allow("banned")
    banned.allow("banned", who="admin")
    assert (banned.actions("banned"), banned.post("again")["action"]) == (["allow"], "remove")


def test_a_seal_hides_the_whole_group_even_after_a_delete_or_a_split(banned):
    banned.send("banned", None)
    later = banned.post("later", picture(file=2))
    banned.split("later")
    banned.post("later", picture(file=2))
    assert banned.call(previews.read, later["image_sha256"]) is None
    assert banned.sql("SELECT * FROM previews") == []


@pytest.mark.parametrize("hashes", [None, [hash_of(FIRST)]])
def test_a_seal_ends_with_its_hash(banned, hashes):
    banned.call(remove_from_bank, "ann", "banned", hashes)
    assert banned.call(previews.read, banned.post("crop", CROP)["image_sha256"])


def test_an_allow_excuses_only_the_rules_that_its_card_showed(site):
    site.apply_policy(STRICT)
    for channel in ("lax", "kids", "other"):
        site.post(channel, picture("full of hate"), channel=channel)
    site.allow("lax", "everywhere")
    assert (waiting(site), site.codes("kids")) == (["kids"], ["kids"])


def test_a_banks_change_applies_no_newer_rule_but_those_on_that_bank(site):
    site.post("old")
    site.apply_policy(
        "[rules.new]\nwhen = 'true'\naction = 'remove'\n[rules.listed]\nwhen = '\"b\" in banks'"
    )
    site.bank("b", FIRST, action="none")
    assert site.codes("old") == ["listed"]
    site.apply_policy("[rules.another]\nwhen = 'true'")
    site.call(remove_from_bank, "ann", "b")
    assert site.codes("old") == []


def test_an_answered_report_stays_answered_through_an_edit(site):
    site.post("a")
    site.report("a")
    decision = site.allow("a")
    assert site.post("a", text="edited")["action"] == "allow"
    assert site.sql("SELECT open, decision FROM reports") == [{"open": False, "decision": decision}]


def test_an_allow_leaves_open_the_reports_that_its_card_did_not_show(site):
    for id_ in ("a", "b"):
        site.post(id_, picture(FLAG))
    site.report("a")
    token = site.token("a")
    site.report("b")
    site.allow("a", "everywhere", token=token)
    assert (waiting(site), site.codes("b")) == (["b"], ["reported"])


def test_a_report_raises_even_a_high_scoring_card(site):
    site.post("a", picture("full of hate"))
    [before] = site.column("SELECT rank FROM cards")
    site.report("a")
    assert site.column("SELECT rank FROM cards") > [before]


def test_a_refused_appeal_keeps_the_category_and_says_so(removed):
    removed.report("a", "appeal")
    removed.remove("a", category=None)
    assert (removed.codes("a"), waiting(removed)) == (["spam", "appeal_refused"], [])


def test_one_decision_goes_before_a_wave(site):
    wave = {"image_base64": b64(FIRST)}
    site.deliver(*(site.record(f"wave {n}", wave) for n in range(3 * AT_ONCE)))
    site.post("single", OTHER)
    site.drains = False
    site.remove("wave 0", "everywhere")
    site.remove("single")
    drain_pending(site.database, site.rulebook, AT_ONCE)
    assert site.actions("single") == ["remove"] and site.sql("SELECT 1 FROM pending")


def test_a_decision_on_a_card_that_another_has_decided_is_refused_by_name(site):
    site.post("a")
    site.post("copy", CROP)
    token = site.token("a")
    site.drains = False
    site.remove("copy", "everywhere", who="bob")
    with pytest.raises(Conflict, match="bob removed it everywhere for spam"):
        site.allow("a", token=token)


def test_a_decision_on_a_post_that_was_edited_since_is_refused(site):
    site.post("a")
    token = site.token("a")
    site.post("a", text="edited")
    with pytest.raises(Conflict, match="edited"):
        site.allow("a", token=token)


def test_a_decision_that_is_sent_twice_counts_once(site):
    site.post("a")
    token = site.token("a")
    assert site.remove("a", token=token) == site.remove("a", token=token)
    assert len(site.sql("SELECT * FROM decisions")) == 1


def test_the_reach_counts_only_changes_and_names_what_it_overturns(site):
    for number, channel in enumerate(["cats", "cats", "dogs", "dogs", "dogs"]):
        site.post(f"{channel} {number}", picture(FLAG), channel=channel)
    site.allow("dogs 4")
    removal = site.remove("cats 0", "channel")
    found = reach(site, "dogs 2", "allow", "everywhere")
    assert found.changes == {"cats": 2, "dogs": 2}
    assert [(each.id, each.channel) for each in found.overturns] == [(removal, "cats")]
