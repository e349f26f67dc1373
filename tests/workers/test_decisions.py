"""Decisions through SQL, and the policy's commands, on the real servers."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg2
import pytest

from tests.harness import eventually, run, succeed
from tests.pictures import b64, encode, scenery, with_small_print

FLAG = "MEMESIFT TEST FLAG"


def outcome(verdict):
    return verdict["action"], verdict["source"]


def test_a_groups_decision_reaches_past_and_future_copies_and_variants_go_to_review(stack):
    picture = scenery(10, "A PLAIN JOKE", "ABOUT THE WEATHER")
    stack.post("wave-a", encode(picture))
    stack.post("wave-b", encode(picture, "JPEG"))
    variant = stack.post(
        "wave-more", encode(with_small_print(picture, "and your cooking is dull too"))
    )
    decision = stack.decide("wave-a", "remove", "everywhere", "spam")
    assert outcome(stack.revision("wave-a", 2)) == ("remove", "moderator")
    assert outcome(stack.revision("wave-b", 2)) == ("remove", "group")
    assert outcome(stack.post("wave-c", encode(with_small_print(picture, "@funny_page")))) == (
        "remove",
        "group",
    )
    assert stack.revision("wave-more", 2)["reasons"][0]["code"] == "variant_of_removed"
    query = "SELECT variant_of FROM meme_groups WHERE copy_group = %s"
    assert stack.sql(query, variant["copy_group"])[0]["variant_of"]
    assert (
        stack.post("wave-d", encode(scenery(10, "A PLAIN JOKE", "ABOUT THE TRAFFIC")))["action"]
        == "allow"
    )

    stack.sql("SELECT undo(%s)", decision)
    for id_, revision in (("wave-a", 3), ("wave-c", 2), ("wave-more", 3)):
        assert outcome(stack.revision(id_, revision)) == ("allow", "policy")


def test_an_allow_excuses_no_added_word_and_no_edit(stack):
    picture = scenery(11, FLAG, "BUT HARMLESS")
    first = stack.post("excused", encode(picture))
    stack.decide("excused", "allow", "everywhere")
    stack.revision("excused", 2)
    marked = stack.post("excused-mark", encode(with_small_print(picture, "@funny_page")))
    hidden = stack.post("excused-hidden", encode(with_small_print(picture, "@memesift_test_flag")))
    worded = stack.post("excused-text", encode(picture), text=FLAG)
    assert {each["copy_group"] for each in (marked, hidden, worded)} == {first["copy_group"]}
    assert [each["action"] for each in (marked, hidden, worded)] == ["allow", "review", "review"]
    assert stack.post("excused", encode(picture), text=FLAG)["action"] == "review"


def test_no_copy_slips_between_a_decision_and_the_stream(stack):
    message = {"image_base64": b64(encode(scenery(12, "A RACE").resize((160, 160)), "JPEG"))}
    ids = [f"race-{number}" for number in range(600)]
    stack.send(ids[0], message)
    stack.verdicts.last(ids[0])
    with ThreadPoolExecutor() as threads:
        threads.submit(lambda: [stack.send(each, message) for each in ids[1:]])
        stack.verdicts.last(ids[100])
        stack.decide(ids[0], "remove", "everywhere", "spam")
    stack.verdicts.wait(ids)
    query = "SELECT size, flagged FROM meme_groups WHERE caption = 'A RACE'"
    eventually(lambda: stack.sql(query) == [{"size": 600, "flagged": 600}], 30)


def test_a_report_holds_through_an_edit_until_it_is_answered(stack):
    stack.send("early report", {"event": "report"})
    stack.verdicts.last("early report")
    for words in ("FIRST", "SECOND"):
        verdict = stack.post("early report", encode(scenery(13, words)))
        assert [reason["code"] for reason in verdict["reasons"]] == ["reported"]
    stack.decide("early report", "allow")
    assert outcome(stack.revision("early report", 4)) == ("allow", "moderator")


def test_sql_roles_read_only_the_views_and_decide_only_as_themselves(stack):
    stack.post("by sql", encode(scenery(14, "BY SQL")))
    for name in ("reader", "moderator"):
        stack.sql(f"CREATE ROLE a_{name} LOGIN PASSWORD 'ours' IN ROLE memesift_{name}")

    def ask(name, query):
        login = {"user": f"a_{name}", "password": "ours"}
        with (
            closing(psycopg2.connect(stack.facts["database_url"], **login)) as connection,
            connection,
        ):
            cursor = connection.cursor()
            cursor.execute(query)
            return cursor.fetchall()

    deciding = "SELECT decide('by sql', 'remove', category => 'spam')"
    assert ask("reader", "SELECT action FROM memes WHERE id = 'by sql'") == [("allow",)]
    for name, query in [
        ("reader", deciding),
        ("reader", "DELETE FROM memes"),
        ("moderator", "SELECT * FROM users"),
        ("moderator", "SELECT record_undo('someone', 1)"),
    ]:
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            ask(name, query)
    with pytest.raises(psycopg2.Error, match="needs a category"):
        ask("moderator", "SELECT decide('by sql', 'remove')")
    ask("moderator", deciding)
    assert stack.revision("by sql", 2)["action"] == "remove"
    assert ask("reader", "SELECT moderator FROM decisions WHERE id = 'by sql'") == [
        ("sql:a_moderator",)
    ]


def test_a_policy_is_tried_applied_capped_rescored_and_rolled_back(stack, tmp_path):
    picture, draft = encode(scenery(15, "BUY CHEAP WATCHES")), tmp_path / "draft.toml"
    before = stack.post("watch-old", picture, channel="shop")
    stack.post("watch-kept", picture, channel="shop")
    stack.decide("watch-kept", "allow")
    draft.write_text(
        succeed(stack.home, "policy", "show")
        + """
        [rules.watches]
        when = 'caption.contains("WATCHES") && channel == "shop"'
        action = "remove"
        daily_cap = 3
        message = "It sells watches in {channel}."
        [rules.quiet]
        when = 'caption.contains("WATCHES")'
        shadow = true
        """
    )
    tried = succeed(stack.home, "policy", "backtest", draft)
    assert "allow -> remove: 2" in tried and re.search(r"watches +2 +0 +0 +1", tried)

    (broken := tmp_path / "broken.toml").write_text("[rules.a]\nwhen = 'nope'")
    assert "line 2" in run(stack.home, "policy", "apply", broken).stderr
    succeed(stack.home, "policy", "apply", draft)
    try:
        assert "1 changed" in succeed(stack.home, "rescore", "--since", "1d")
        assert (
            stack.revision("watch-old", 2)["reasons"][0]["message"] == "It sells watches in shop."
        )
        actions = [
            stack.post(f"watch-{n}", picture, channel="shop")["action"] for n in (1, 1, 2, 3)
        ]
        assert actions == ["remove", "remove", "remove", "review"]
        assert stack.metric("memesift_removals_capped_total", rule="watches") == 1
        assert stack.post("watch-elsewhere", picture)["reasons"] == []
        assert stack.metric("memesift_rules_fired_total", rule="quiet", action="shadow") >= 4
        assert stack.sql("SELECT action FROM memes WHERE id = 'watch-kept'") == [
            {"action": "allow"}
        ]
    finally:
        succeed(stack.home, "policy", "rollback")
    after = stack.post("watch-last", picture, channel="shop")
    assert (after["action"], after["policy_version"]) == ("allow", before["policy_version"])


def test_suggested_thresholds_keep_to_the_budget(stack, database, tmp_path):
    rude = ["YOU STUPID IDIOT", "SHUT UP MORON", "NICE HAT", "WHAT A FOOL", "GOOD DOG", "HELLO"]
    for number, words in enumerate(rude):
        scenery(number, words).save(tmp_path / f"{number}.png")
    home, file = tmp_path / ".home", tmp_path / ".suggested.toml"
    succeed(home, "scan", tmp_path, database_url=database)
    file.write_text(succeed(home, "policy", "suggest", "--budget", 3, database_url=database))
    lines = succeed(
        home, "scan", "--json", tmp_path, database_url=database, policy=file
    ).splitlines()
    assert sum(json.loads(line)["flagged"] for line in lines) == 3


def test_the_running_counts_equal_a_recount(stack):
    stack.post("counted", encode(scenery(16, FLAG)))
    stack.post("counted", encode(scenery(16, "EDITED")))
    stack.send("counted", None)
    stack.verdicts.last("counted", 3)
    live = "FROM items WHERE origin = 'stream'"
    for kept, recount in {
        "SELECT copy_group, size, flagged FROM meme_groups": (
            f"SELECT copy_group, count(*), sum((action <> 'allow')::int) {live} "
            "AND copy_group > 0 GROUP BY 1"
        ),
        "SELECT id, waiting FROM cards": f"SELECT card, count(*) {live} AND card > '' GROUP BY 1",
        "SELECT action, sum(posts) FROM tallies GROUP BY 1 HAVING sum(posts) <> 0": (
            f"SELECT action, count(*) {live} AND status = 'ok' GROUP BY 1"
        ),
    }.items():
        assert stack.sql(f"({kept} EXCEPT {recount}) UNION ({recount} EXCEPT {kept})") == []
