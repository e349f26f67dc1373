"""Heavy pictures are parked, hold up nothing, and end as they would have in their turn."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pytest

from memesift_core.errors import Rejected
from memesift_workers.domain.events import parse
from memesift_workers.ingest.fetch import SlowHosts
from memesift_workers.retention.erase import erase
from memesift_workers.service.parked_jobs import finish_next
from memesift_workers.store import parked
from tests.harness import eventually
from tests.lanes import Heavy, Light
from tests.pictures import b64
from tests.site import Described, Site, picture

HEAVY, OTHER = picture("a heavy animation", 1), picture("another heavy one", 2)


class TwoLanes(Site):
    def __init__(self, database):
        super().__init__(database, image_url_hosts="127.0.0.1")
        self.heavy = Heavy()
        self.pipeline = replace(self.pipeline, readers=Light())

    def arrive(self, *messages):
        """Deliver `(id, value)` pairs as one batch, and return the ids that got a verdict."""
        return [each["id"] for each in self.deliver(*(self.record(*each) for each in messages))]

    def finish(self, kind):
        readers = self.heavy if kind == "heavy" else Light()
        return finish_next(replace(self.pipeline, readers=readers), kind)

    def finish_all(self):
        while self.finish("address") or self.finish("heavy"):
            pass
        assert not self.sql("SELECT id FROM parked")

    def backlog(self):
        return {kind: count for kind, (count, _) in self.call(parked.backlog).items()}

    @contextmanager
    def reading(self):
        """Keep a worker in the middle of the next heavy picture for the block."""
        self.heavy.may_finish.clear()
        with ThreadPoolExecutor() as background:
            work = background.submit(self.finish, "heavy")
            try:
                eventually(lambda: self.heavy.begun, pause=0.01)
                yield
            finally:
                self.heavy.may_finish.set()
        assert work.result()

    def slow_address(self, id_, url):
        slow_hosts = SlowHosts()
        slow_hosts.add(url)
        event = parse(self.record(id_, {"image_url": url}))
        assert self.pipeline.run([event], "stream", slow_hosts) == []


@pytest.fixture
def site(store):
    return TwoLanes(store)


def test_a_heavy_picture_is_judged_apart_and_once_however_often_it_is_delivered(site):
    batch = [site.record("heavy", HEAVY), site.record("light", picture())]
    for _ in range(2):
        assert [each["id"] for each in site.deliver(*batch)] == ["light"]
    site.sql("UPDATE parked SET created_at = now() - interval '1 hour'")
    count, age = site.call(parked.backlog)["heavy"]
    assert count == 1 and age >= 3_600
    site.finish_all()
    published = [verdict for _, verdict in site.published() if verdict["id"] == "heavy"]
    assert [each["caption"] for each in published] == ["a heavy animation"]


def test_copies_are_read_once_and_wait_for_no_other_file(site):
    site.arrive(("first", HEAVY), ("other", OTHER), *((f"copy {n}", HEAVY) for n in range(5)))
    assert site.finish("heavy") and site.finish("address")
    assert site.backlog() == {"address": 0, "heavy": 1}
    assert site.arrive(("repost", HEAVY)) == ["repost"]
    assert site.verdict("copy 4")["caption"] == "a heavy animation"
    assert site.heavy.begun == [HEAVY]


def test_a_repost_is_decoded_apart_for_an_expired_preview_unless_it_is_sealed(site):
    site.arrive(("first", HEAVY))
    site.finish_all()
    site.sql("DELETE FROM previews")
    assert site.arrive(("repost", HEAVY)) == []
    site.finish_all()
    assert site.sql("SELECT 1 FROM previews")
    site.bank("worst", HEAVY, action="remove", sealed=True)
    assert not site.sql("SELECT 1 FROM previews")
    assert site.send("sealed", HEAVY)["action"] == "remove"


def test_no_other_worker_takes_a_file_that_is_being_read(site, monkeypatch):
    monkeypatch.setattr(parked, "LEASE_SECONDS", 1)
    site.arrive(("first", HEAVY), ("copy", HEAVY), ("other", OTHER))
    with site.reading():
        first_lease = "SELECT taken_until FROM parked ORDER BY id LIMIT 1"
        [until] = site.column(first_lease)
        time.sleep(max(0, until.timestamp() - time.time()))
        eventually(lambda: site.column(first_lease)[0].timestamp() > time.time() + 0.7, 5, 0.01)
        assert [event.id for event in site.call(parked.take, "heavy", 9).values()] == ["other"]


def test_a_dead_workers_picture_is_taken_again(site):
    site.arrive(("heavy", HEAVY))
    assert site.call(parked.take, "heavy", 1) and not site.finish("heavy")
    site.sql("UPDATE parked SET taken_until = now()")
    assert site.finish("heavy") and site.verdict("heavy")["status"] == "ok"


def test_a_backlog_is_taken_a_few_bytes_at_a_time(site, monkeypatch):
    monkeypatch.setattr(parked, "_BYTES_AT_ONCE", 2 * len(HEAVY))
    site.arrive(*((f"copy {n}", HEAVY) for n in range(6)))
    site.finish("heavy")
    assert len(site.call(parked.take, "address", 64)) == 2


def test_a_slow_address_passes_heavy_pictures_and_is_fetched_once_if_it_is_heavy(site, web):
    web.pages |= {"/light": (200, {}, picture()), "/heavy": (200, {}, OTHER)}
    site.arrive(("ahead", HEAVY))
    for name in ("light", "heavy"):
        site.slow_address(name, f"{web.url}/{name}")
    with site.reading():
        assert site.finish("address") and site.verdict("light")["status"] == "ok"
        assert site.backlog() == {"address": 0, "heavy": 2}
    web.pages.clear()
    site.finish_all()
    assert site.verdict("heavy")["caption"] == "another heavy one"


@pytest.mark.parametrize("together", [False, True])
def test_a_delete_drops_the_parked_post_and_spares_the_next_one(site, together):
    messages = [("post", HEAVY), ("post", None), ("post", picture("posted again"))]
    for batch in [messages] if together else [[each] for each in messages]:
        site.arrive(*batch)
    assert not site.sql("SELECT id FROM parked")
    assert site.verdict("post")["caption"] == "posted again"


def test_a_delete_spares_a_parked_post_that_is_newer(site):
    site.arrive(("versioned", {"image_base64": b64(HEAVY), "version": 5}))
    site.arrive(("versioned", {"event": "delete", "version": 4}))
    site.arrive(("again", picture()), ("again", None), ("again", HEAVY))
    site.finish_all()
    assert site.column("SELECT status FROM memes") == ["ok", "ok"]


@pytest.mark.parametrize(
    ("message", "status", "caption", "action"),
    [
        (None, "deleted", None, "allow"),
        (picture("edited"), "ok", "edited", "allow"),
        ({"event": "report"}, "ok", "a heavy animation", "review"),
    ],
)
def test_what_overtakes_a_post_that_is_being_read_ends_right(
    site, message, status, caption, action
):
    site.arrive(("post", HEAVY))
    with site.reading():
        site.arrive(("post", message))
    site.finish_all()
    verdict = site.verdict("post")
    assert (verdict["status"], verdict["caption"], verdict["action"]) == (status, caption, action)


def test_an_address_that_is_erased_while_it_is_fetched_is_not_parked_again(site, web):
    def erase_and_answer(_):
        erase(site.database, ["post"], [], [])
        return 200, {}, HEAVY

    web.pages["/heavy"] = erase_and_answer
    site.slow_address("post", f"{web.url}/heavy")
    assert site.finish("address") and not site.sql("SELECT id FROM parked")


def test_every_picture_that_times_out_counts_as_progress(site):
    class TimingOut(Described):
        def preprocess(self, pictures, *_):
            for key in pictures:
                seen.append("timeout")
                yield {key: Rejected("timeout", "Too slow.", True)}

    seen = []
    site.pipeline = replace(
        site.pipeline, readers=TimingOut(), on_progress=lambda: seen.append("progress")
    )
    site.arrive(*((f"tall {n}", picture(file=n)) for n in range(12)))
    assert seen == ["timeout", "progress"] * 12


def test_a_post_waits_whole_for_its_heavy_picture(site):
    light = picture("a joke that is full of hate")
    assert (
        site.arrive(("a", {"images": [{"base64": b64(each)} for each in (light, HEAVY, OTHER)]}))
        == []
    )
    site.finish_all()
    assert [bool(each["caption"]) for each in site.verdict("a")["images"]] == [True] * 3
    assert site.codes("a") == ["hate"]


@pytest.mark.parametrize("in_one_batch", [False, True])
def test_an_edit_of_the_text_does_not_lose_a_parked_picture(site, in_one_batch):
    messages = [("a", {"image_base64": b64(HEAVY), "text": "old"}), ("a", {"text": "new"})]
    for batch in [messages] if in_one_batch else [[each] for each in messages]:
        site.arrive(*batch)
    assert site.codes("a") == ["partly_read"]
    site.finish_all()
    verdict = site.verdict("a")
    assert (verdict["caption"], verdict["text"], verdict["action"]) == (
        "a heavy animation",
        "new",
        "allow",
    )
