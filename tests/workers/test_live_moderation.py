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


def test_a_decision_reaches_a_copy_with_a_watermark_and_queues_a_variant(stack):
    picture = scenery(10, "A PLAIN JOKE", "ABOUT THE WEATHER")
    stack.post("wave", encode(picture))
    stack.decide("wave", "remove", "everywhere", "spam")
    marked = stack.post("wave-mark", encode(with_small_print(picture, "@funny_page")))
    variant = stack.post(
        "wave-more", encode(with_small_print(picture, "and your cooking is dull too"))
    )
    assert (marked["action"], variant["reasons"][0]["code"]) == ("remove", "variant_of_removed")
    query = "SELECT variant_of FROM meme_groups WHERE copy_group = %s"
    assert stack.sql(query, variant["copy_group"]) == [{"variant_of": marked["copy_group"]}]


def test_an_allow_excuses_no_word_that_hides_in_a_watermark(stack):
    picture = scenery(11, FLAG, "BUT HARMLESS")
    first = stack.post("excused", encode(picture))
    stack.decide("excused", "allow", "everywhere")
    marked = stack.post("excused-mark", encode(with_small_print(picture, "@funny_page")))
    hidden = stack.post("excused-hidden", encode(with_small_print(picture, "@memesift_test_flag")))
    assert marked["copy_group"] == hidden["copy_group"] == first["copy_group"]
    assert (marked["action"], hidden["action"]) == ("allow", "review")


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


@pytest.fixture
def draft(stack, tmp_path):
    rule = "[rules.watches]\nwhen = 'channel == \"shop\"'\naction = 'remove'\ndaily_cap = 1"
    (file := tmp_path / "draft.toml").write_text(succeed(stack.home, "policy", "show") + rule)
    return file


def test_the_backtest_command_shows_what_would_change(stack, draft):
    stack.post("watch-old", encode(scenery(15, "BUY CHEAP WATCHES")), channel="shop")
    tried = succeed(stack.home, "policy", "backtest", draft)
    assert "allow -> remove: 1" in tried and re.search(r"watches +1 +0 +0 +0", tried)


def test_a_faulty_policy_is_not_applied(stack, tmp_path):
    (broken := tmp_path / "broken.toml").write_text("[rules.a]\nwhen = 'nope'")
    assert "line 2" in run(stack.home, "policy", "apply", broken).stderr


def test_a_running_worker_takes_up_an_applied_policy_and_counts_its_cap(stack, draft):
    picture = encode(scenery(15, "BUY CHEAP WATCHES"))
    succeed(stack.home, "policy", "apply", draft)
    try:
        actions = [stack.post(f"watch-{n}", picture, channel="shop")["action"] for n in (1, 2)]
    finally:
        succeed(stack.home, "policy", "rollback")
    assert actions == ["remove", "review"]
    assert stack.metric("memesift_removals_capped_total", rule="watches") == 1
    assert stack.metric("memesift_rules_fired_total", rule="watches", action="remove") == 1


@pytest.mark.slow
def test_suggested_thresholds_keep_to_the_budget(database, tmp_path):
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
            "SELECT action, count(*) FROM counted_verdicts GROUP BY 1"  # deleted posts count too
        ),
    }.items():
        assert stack.sql(f"({kept} EXCEPT {recount}) UNION ({recount} EXCEPT {kept})") == []
