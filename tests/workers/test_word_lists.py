from concurrent.futures import ThreadPoolExecutor

import pytest

from memesift_core.errors import UserError
from memesift_workers.moderation import word_lists
from memesift_workers.moderation.list_search import search_page
from memesift_workers.moderation.word_lists import add_to_list, delete_list, remove_from_list
from memesift_workers.store.locks import Lock, lock
from tests.harness import eventually, run, succeed
from tests.pictures import b64
from tests.site import picture

RULE = "[rules.scam]\nwhen = '\"scams\" in lists'\nmessage = 'The {part} matches {lists}.'\n"


@pytest.fixture
def site(site):
    site.apply_policy(RULE)
    return site


def post_everywhere(site, prefix):
    """Send a term in each place that lists look at, and return the ids."""
    images = [{"base64": b64(each)} for each in (picture(), picture("FREE CRYPTO NOW", 1))]
    site.send(f"{prefix} text only", {"text": "get your 𝖋𝖗𝖊𝖊 cr**y**pto here"})
    site.post(f"{prefix} text", text="free crypto")
    site.post(f"{prefix} caption", picture("Free Crypto!", 2))
    site.post(f"{prefix} code", picture(file=1, qr=["free crypto"]))
    site.send(f"{prefix} images", {"images": images})
    return [f"{prefix} {each}" for each in ("text only", "text", "caption", "code", "images")]


@pytest.mark.parametrize(
    "undo",
    [
        (remove_from_list, "ann", "scams", ["FREE  crypto"]),
        (add_to_list, "ann", "scams", ["giveaway"], True),
        (delete_list, "ann", "scams"),
    ],
)
def test_a_change_alters_the_verdicts_that_depend_on_it_and_no_others(site, undo):
    ids = post_everywhere(site, "old")
    site.post("other", text="carefree cryptography")
    site.apply_policy(f"{RULE}[rules.newer]\nwhen = 'true'")
    site.call(add_to_list, "ann", "scams", ["free crypto", "giveaway"])
    assert [site.codes(each) for each in ids] == [["scam"]] * 5
    assert site.verdict("old text")["reasons"][0]["message"] == "The post's text matches scams."
    site.apply_policy(RULE)
    ids += post_everywhere(site, "new")
    assert site.actions(*ids) == ["review"] * 10
    site.call(*undo)
    assert site.actions(*ids) == ["allow"] * 10
    assert site.verdict("other")["revision"] == 1


def test_an_edit_is_matched_afresh(site):
    site.call(add_to_list, "ann", "scams", ["giveaway"])
    assert site.post("a", text="a giveaway")["action"] == "review"
    assert site.send("a", {"text": "a gift"})["action"] == "allow"


def test_an_allowed_meme_does_not_excuse_a_term_in_a_copys_text(site):
    site.call(add_to_list, "ann", "scams", ["weather"])
    site.post("first")
    site.allow("first", "everywhere")
    assert site.post("copy", text="a giveaway")["action"] == "allow"
    site.call(add_to_list, "ann", "scams", ["giveaway"])
    assert site.actions("first", "copy") == ["allow", "review"]
    site.call(remove_from_list, "ann", "scams", ["giveaway"])
    assert site.actions("first", "copy") == ["allow", "allow"]


def test_a_change_in_the_middle_of_a_search_reaches_the_posts_already_searched(site):
    ids = [f"post {number}" for number in range(5)]
    for id_ in ids:
        site.post(id_, text="a giveaway")
    site.drains = False
    for term in ("one", "two", "three"):
        site.call(add_to_list, "ann", "scams", [term])
    site.call(search_page, site.rulebook, 2)
    assert site.column("SELECT count(*) FROM list_searches") == [1]
    site.call(add_to_list, "ann", "scams", ["giveaway"])
    while site.call(search_page, site.rulebook, 2):
        pass
    site.drain()
    assert site.actions(*ids) == ["review"] * 5


def test_a_change_waits_for_the_batches_that_saw_the_old_list(site):
    waiting = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    site.drains = False
    with ThreadPoolExecutor(1) as thread, site.database.begin() as batch:
        lock(batch, Lock.DECIDING, shared=True)
        change = thread.submit(site.call, add_to_list, "ann", "scams", ["giveaway"])
        eventually(lambda: change.done() or site.sql(waiting), pause=0.02)
        assert not change.done()
    assert change.result().added == 1


def test_a_refused_change_names_its_limit_and_stores_nothing(site, monkeypatch):
    monkeypatch.setattr(word_lists, "MAX_TERMS", 2)
    monkeypatch.setattr(word_lists, "MAX_LISTS", 1)
    assert site.call(add_to_list, "ann", "scams", ["Café", "cafe"]) == (1, 0, 1)
    for name, terms, cause in [
        ("scams", ["a", "b"], "at most 2 terms"),
        ("scams", ["a" * 201], "at most 200 characters"),
        ("scams", ["\u200b"], "nothing visible"),
        ("more", ["a"], "at most 1 word lists"),
        ("a/b", ["a"], "name is up to 64"),
    ]:
        with pytest.raises(UserError, match=cause):
            site.call(add_to_list, "ann", name, terms)
    assert site.column("SELECT term FROM list_terms") == ["Café"]
    assert site.column("SELECT size FROM word_lists") == [1]


@pytest.mark.slow
def test_the_commands(site, store_url, tmp_path):
    home, file, policy = tmp_path / "home", tmp_path / "ours.csv", tmp_path / "policy.toml"
    file.write_text("Term,Kind\nFree Crypto,scam\nспам,spam\n", "utf-16")
    policy.write_text(RULE)
    site.post("old", text="free crypto")
    checked = run(home, "policy", "check", policy, database_url=store_url)
    assert checked.returncode == 1 and "no word list `scams`" in checked.stderr
    assert "scams has 2" in succeed(home, "lists", "import", "scams", file, database_url=store_url)
    assert site.actions("old") == ["review"]
    exported = succeed(home, "lists", "export", "scams", database_url=store_url)
    assert exported == "Free Crypto\nспам\n"
