"""Search by words and names, and what it keeps of a post."""

import json
from contextlib import closing

import pytest

from memesift_workers.moderation.search_backlog import index_backlog
from memesift_workers.retention.erase import erase, prune_posts
from memesift_workers.store import search_index
from memesift_workers.store.database import Database
from memesift_workers.store.queries import word_search
from tests.harness import succeed
from tests.pictures import b64
from tests.site import Site, picture

CAPTIONS = {
    "kids": "THE KÍDS ARE RUNNING HOME",
    "mortal": "ALL MEN ARE MORTAL, NOT GODS",
    "men": "NOT ALL\nMEN, HE SAID",
    "fine": "THIS IS FINE",
    "link": "VISIT SCAM.COM/WIN TODAY",
    "han": "今天天气很好",
    "thai": "วันนี้อากาศดีมาก",
    "fire": "DON'T PANIC 🔥",
}
SEARCHES = {
    "kids": "kids",
    "ＫＩＤ": "kids",
    "run": "kids",
    '"are running"': "kids",
    '"are run"': "",
    '"not all men"': "men",
    "“not all men”": "men",
    "not all men": "men mortal",
    '"this is"': "fine",
    '"is this"': "",
    'fine -"this is"': "",
    'fine -"is this"': "fine",
    "scam": "link",
    "scam.com/win": "link",
    "win.com": "",
    "天气": "han",
    "气天": "",
    "อากาศ": "thai",
    "🔥": "fire",
    "don’t": "fire",
    "men -mortal": "men",
    'men -"not all"': "mortal",
    "fine or scam": "link fine",
    "'; DROP & | ! \\ :* <->": "",
    '- "': "",
}


def found(site, words, limit=50):
    return [hit.id for hit in site.call(word_search.by_words, words, limit, scanned=False).hits]


def every_page(site, find, *arguments, **options):
    pages = [site.call(find, *arguments, **options)]
    while pages[-1].next is not None:
        pages.append(site.call(find, *arguments, before=pages[-1].next, **options))
    return [hit for page in pages for hit in page.hits]


def test_words_are_folded_and_phrases_are_exact(site):
    for template, (id_, caption) in enumerate(CAPTIONS.items()):
        site.post(id_, picture(caption, template))
    assert {words: " ".join(found(site, words)) for words in SEARCHES} == SEARCHES


@pytest.mark.parametrize("windows", [(3_000, 30_000), (2, 6)])
def test_pages_hold_each_group_once_however_large_its_wave(site, monkeypatch, windows):
    monkeypatch.setattr(word_search, "_WINDOWS", windows)
    site.post("wave", picture("a cat came back the very next day", 30))
    for nth in range(5):
        site.post(f"other{nth}", picture(f"cat number {nth}", nth), author="cat" * (nth == 0))
    captions = [f"a cat came back the very next day{'!' * (nth % 4)}" for nth in range(60)]
    messages = [{"image_base64": b64(picture(each, 30, n))} for n, each in enumerate(captions)]
    site.deliver(*(site.record(f"wave{nth}", each) for nth, each in enumerate(messages)))
    for limit in (1, 2, 7):
        author, wave, *rest = every_page(site, word_search.by_words, "cat", limit, scanned=False)
        assert (author.kind, wave.id[:4], wave.size) == ("author", "wave", 61)
        assert [hit.id for hit in rest] == [f"other{nth}" for nth in (4, 3, 2, 1, 0)]


def test_texts_and_authors_are_found(site):
    site.post("under a picture", text="a wombat's tale", author="Zoë_99")
    site.post("under a copy", text="another wombat", author="Zoë_99")
    site.send("alone", {"text": "<a href='https://wombat.example/x'>click</a>", "author": "zoe"})
    site.post("both", picture("wombat time", 1), text="wombat", author="zoey")
    assert found(site, "wombat") == ["both", "alone", "under a copy", "under a picture"]
    hits = site.call(word_search.by_words, "ZOE", 10, scanned=False).hits
    assert [(hit.kind, hit.words, hit.size) for hit in hits] == [
        ("author", "zoe", 1),
        ("author", "Zoë_99", 2),
    ]
    names = [hit.author for hit in every_page(site, word_search.by_author, "zoe", 1)]
    assert names == ["zoe", "zoey", "Zoë_99"]


def test_the_longest_text_is_stored_and_found(site):
    text = " ".join(chr(0x4E00 + nth % 20_000) + f"w{nth}" for nth in range(12_000))
    site.send("long", {"text": f"{text} the last aardvark"})
    assert found(site, "aardvark w7") == ["long"]


def test_an_edit_and_a_split_are_followed(site):
    site.post("a", picture("some old words here", 1), text="first")
    site.post("b", picture("some old words here", 1, 1))
    site.split("b")
    assert found(site, "old") == ["b", "a"]
    site.post("a", picture("quite new ones", 2), text="second")
    assert [found(site, each) for each in ("old", "first", "new", "second")] == [
        ["b"],
        [],
        ["a"],
        ["a"],
    ]


@pytest.mark.parametrize("how", ["delete", "erase", "prune"])
def test_words_leave_the_index_with_their_last_post(site, how):
    for id_ in "ab":
        site.post(id_, picture("quokka caption"), text="quokka text", author="quokka")
    site.allow("b")  # which keeps the picture's analysis
    site.send("a", None)
    assert found(site, "quokka") == ["b", "b"]
    if how == "delete":
        site.send("b", None)
    elif how == "erase":
        erase(site.database, ["b"], [], [])
    else:
        site.call(prune_posts, 0)
    assert site.sql("SELECT digest FROM search_entries UNION SELECT digest FROM search_links") == []


def test_what_the_first_release_stored_is_found_after_newer_posts(released):
    with closing(Database(released)) as database:
        site = Site(database)
        caption = site.verdict("removed")["caption"]
        site.send("new", {"text": caption})
        site.send("waiting", None)
        assert found(site, caption) == ["new"]
        while site.call(index_backlog):
            pass
        assert site.call(search_index.backlog) == 0
        groups = [site.verdict(id_)["copy_group"] for id_ in found(site, caption)]
        assert found(site, caption)[0] == "new" and site.verdict("removed")["copy_group"] in groups
        unindexed = """SELECT id FROM items WHERE origin IN ('stream', 'scan') AND caption <> ''
            AND key NOT IN (SELECT item_key FROM search_links)"""
        assert site.column(unindexed) == []


def test_the_command_indexes_what_is_left_and_finds_texts_and_authors(site, store_url, tmp_path):
    site.send("a", {"text": "ask the wombat", "author": "Wombat Fan"})
    site.sql("TRUNCATE search_entries, search_links")
    site.sql("INSERT INTO search_backlog SELECT 1, key FROM items")
    printed = succeed(tmp_path, "search", "wombat", "--json", database_url=store_url)
    hits = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    assert [(hit["match"], hit["author"]) for hit in hits] == [
        ("author", "Wombat Fan"),
        ("text", "Wombat Fan"),
    ]
