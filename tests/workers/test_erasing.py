"""What each kind of removal leaves in a dump of the whole database. These need Postgres alone."""

import subprocess
from contextlib import closing

import pytest

from memesift_local import downloads
from memesift_workers.domain.events import parse
from memesift_workers.retention.erase import erase, prune_posts
from memesift_workers.retention.sweep import sweep
from memesift_workers.store import feed, parked
from memesift_workers.store.database import Database
from tests.pictures import b64
from tests.site import Site, picture

OWNER = {"author": "quokka author", "post_id": "quokka post"}
FIELDS = OWNER | {"text": "quokka text", "channel": "quokka channel", "meta": ["quokka meta"]}
ERASURES = {
    "id": (["a"], [], []),
    "post": ([], [OWNER["post_id"]], []),
    "author": ([], [], [OWNER["author"]]),
}


@pytest.fixture
def site(create_database, migrated):
    """With a post that was edited, reported and sent a faulty message."""
    with closing(Database(url := create_database(migrated))) as database:
        site = Site(database)
        site.url = url
        site.apply_policy("[rules.r]\nwhen = 'true'\nmessage = '{caption}'\nshadow = true")
        site.post("a", picture("quokka caption"), **FIELDS)
        site.published()
        site.post("a", picture("quokka later caption, of other words", 1), **FIELDS)
        site.send("a", {"image_base64": "!", **FIELDS})
        yield site


def traces(site):
    site.published()
    site.call(sweep)
    dump = subprocess.check_output([downloads.postgres_bin() / "pg_dump", site.url], text=True)
    return [line for line in dump.splitlines() if "quokka" in line or b"quokka".hex() in line]


def notices(site):
    return [v for _, v in site.call(feed.after, 0, 100) if '"status":"deleted"' in v]


def test_the_search_finds_a_stored_post(site):
    assert len(traces(site)) >= 8


def test_a_delete_leaves_no_content_even_after_a_replay(site):
    site.report("a", reason="quokka reason")
    faulty = site.record("a", {"image_base64": "!", **FIELDS})
    site.send("a", None)
    site.deliver(faulty)
    assert traces(site) == []


@pytest.mark.parametrize("ending", ["delete", "prune", "erase"])
@pytest.mark.parametrize("pictures", [0, 2])
def test_a_post_of_text_or_of_several_pictures_leaves_nothing(site, pictures, ending):
    images = [{"base64": b64(picture(f"quokka picture {n}", 5 + n))} for n in range(pictures)]
    text = "a quokka text that is long enough to start a wave of its own"
    site.send("a", {"images": images, "text": text, "link": "https://example.org/quokka"})
    site.send("a", {"event": "report", "reporter": "quokka reporter", "meta": "quokka ticket"})
    site.allow("a")
    site.published()
    if ending == "delete":
        site.send("a", None)
    elif ending == "prune":
        site.call(prune_posts, 0)
    else:
        erase(site.database, ["a"], [], [])
    site.call(sweep)
    # Until a post is erased, a decision keeps the caption that it was made on.
    kept = [] if ending == "erase" else site.column("SELECT caption FROM analyses")
    assert len(kept) <= 1
    kept += [each.encode().hex() for each in kept]  # its preview
    assert [line for line in traces(site) if not any(each in line for each in kept)] == []


def test_a_deleted_posts_earlier_verdicts_keep_their_places_in_the_feed(site):
    site.send("a", None)
    site.published()
    assert len(site.call(feed.after, 0, 100)) == 4


def test_pruning_leaves_no_content(site):
    site.published()
    assert site.call(prune_posts, 0) == 1
    assert traces(site) == []


@pytest.mark.parametrize("by", ERASURES)
@pytest.mark.parametrize("state", ["stored", "deleted", "pruned"])
def test_erasing_leaves_nothing(site, by, state):
    site.report("a", reason="quokka reason")
    site.remove("a", note="quokka note")
    site.published()
    if state == "deleted":
        site.send("a", None)
    elif state == "pruned":
        site.call(prune_posts, 0)
    assert erase(site.database, *ERASURES[by]) == 1
    assert traces(site) == [] and site.sql("SELECT * FROM history") == []


@pytest.mark.parametrize("by", ["post", "author"])
def test_erasing_takes_parked_messages_and_bars_them(site, by):
    record = site.record("b", {"image_url": "http://quokka.example/b.png", **OWNER})
    site.call(parked.park, parse(record), None, None)
    assert erase(site.database, *ERASURES[by]) == 2
    site.deliver(record)
    assert traces(site) == []


@pytest.mark.parametrize("relayed", [False, True])
def test_erasing_twice_keeps_the_notice(site, relayed):
    erase(site.database, *ERASURES["id"])
    if relayed:
        site.published()
    erase(site.database, *ERASURES["id"])
    site.published()
    assert len(notices(site)) == 1
