"""What must not stop a partition."""

import json
import threading
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from kafka import KafkaProducer

from memesift_core.errors import Outage, Rejected
from memesift_local.exits import keeps_exiting
from memesift_models.bundles.bundle import DEFAULT_BUNDLE, Bundle
from memesift_models.serving.analysis import Analyses, Subject
from memesift_workers.ingest import judges
from memesift_workers.service.watchdog import Watchdog
from tests.harness import eventually, run, succeed
from tests.pictures import encode, scenery

MANIFEST = Bundle.open(DEFAULT_BUNDLE).manifest


class Fragile:
    """It is down for two calls after a crash, which "crash" always causes."""

    def __init__(self, down=0):
        self.down = down

    def describe(self):
        return MANIFEST

    def analyze(self, subjects):
        words = [subject.words for subject in subjects]
        if self.down or "crash" in words:
            self.down = self.down - 1 if self.down else 2
            raise Outage("down")
        values = np.array([[np.nan if each == "nan" else 0.5] for each in words])
        return Analyses(MANIFEST.version, *[values] * 5)


def test_a_subject_that_breaks_the_models_is_rejected_alone(monkeypatch):
    subjects = {words: Subject([], words) for words in ("fine", "crash", "nan", "good")}
    results = judges.Judges(Fragile(), MANIFEST).score(subjects)
    assert [key for key, each in results.items() if isinstance(each, Rejected)] == ["crash", "nan"]
    monkeypatch.setattr(judges, "RESTART_SECONDS", 0.2)
    with pytest.raises(Outage):
        judges.Judges(Fragile(down=10**6), MANIFEST).score(subjects)
    with pytest.raises(Outage, match="changed"):
        replace(
            judges.Judges(Fragile(), MANIFEST),
            manifest=MANIFEST.model_copy(update={"version": "old"}),
        ).score({"fine": subjects["fine"]})


def test_a_worker_that_takes_nothing_from_its_own_partitions_is_stuck():
    watchdog = Watchdog(seconds=0)
    watchdog.partitions = {1}
    watchdog.saw_waiting({2})
    assert watchdog.stall_cause() is None
    watchdog.saw_waiting({1, 2})
    assert "takes none" in watchdog.stall_cause()


def test_a_worker_is_not_ready_until_it_gets_through_what_waits_for_it():
    watchdog = Watchdog(seconds=300)
    watchdog.saw_waiting({1})
    watchdog.assigned({1})
    watchdog.moved(busy=True)
    watchdog.saw_waiting({1})
    assert not watchdog.ready
    watchdog.moved(busy=False)
    assert watchdog.ready

    idle = Watchdog(seconds=300)
    idle.saw_waiting({2})
    idle.assigned({1})
    assert idle.ready


def exit_lines(*seconds_ago):
    line = "{:%Y-%m-%d %H:%M:%S},120 WARN exited: worker (exit status 1; not expected)\n"
    return "".join(line.format(datetime.now() - timedelta(seconds=ago)) for ago in seconds_ago)


def test_a_part_keeps_exiting_until_it_has_outlived_its_failures(tmp_path):
    def keeps_failing(*seconds_ago):
        (tmp_path / "log").write_text(exit_lines(*seconds_ago))
        return keeps_exiting(tmp_path / "log", "worker", short_life_seconds=600)

    assert keeps_failing(900, 590, 280)
    assert not keeps_failing(590, 280)
    assert not keeps_failing(340, 310, 280)
    assert not keeps_failing(90_000, 9_000, 5)


def test_status_is_not_ready_while_the_worker_keeps_exiting(stack):
    log = stack.home / "logs/supervisor.log"
    before = log.read_text()
    log.write_text(before + exit_lines(200, 100, 0))
    try:
        result = run(stack.home, "status")
    finally:
        log.write_text(before)
    assert result.returncode == 1 and result.stdout.startswith("Not ready: worker keeps exiting.")


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_every_codec_and_a_tombstone_in_it(stack, codec):
    message = json.dumps({"text": "squeeze " * 500}).encode()
    with closing(
        KafkaProducer(bootstrap_servers=stack.facts["kafka"], compression_type=codec)
    ) as producer:
        for value in (message, None):
            producer.send("memes.incoming", value, codec.encode())
        producer.flush()
    assert [each["status"] for each in stack.verdicts.wait([codec], 2)[codec]] == [
        "ok",
        "deleted",
    ]


def test_a_slow_host_is_parked_and_cannot_revive_what_is_deleted_meanwhile(stack, web):
    picture, release = encode(scenery(40, "SLOW TO COME")), threading.Event()
    web.pages["/slow"] = lambda _: release.wait(60) and (200, {}, picture)
    stack.post("quick", picture)
    for id_ in ("slow", "slow and deleted"):
        sent = stack.send(id_, {"image_url": f"{web.url}/slow"}, partition=0).get()
    stack.send("slow and deleted", None, partition=0, timestamp_ms=sent.timestamp)
    stack.send("quick", picture, partition=0)
    stack.verdicts.last("quick", 2)
    assert stack.verdicts.last("slow and deleted")["status"] == "deleted"
    assert stack.sql("SELECT count(*) FROM parked") == [{"count": 1}]
    release.set()
    assert stack.verdicts.last("slow")["caption"] == "SLOW TO COME"
    assert stack.verdicts.last("slow and deleted", 2)["status"] == "deleted"
    eventually(lambda: not stack.sql("SELECT 1 FROM parked"))


def test_dead_letters_are_listed_and_replayed_unless_overtaken(stack, web):
    web.pages["/later"] = (503, {}, b"")
    ids = ["came back", "came back too late"]
    for id_ in ids:
        stack.send(id_, {"image_url": f"{web.url}/later"})
        stack.verdicts.last(id_)
    stack.send(ids[1], None)
    stack.verdicts.last(ids[1], 2)
    assert "fetch_failed" in succeed(stack.home, "dead")
    assert ids[0] in succeed(stack.home, "dead", "list", "--code", "fetch_failed")
    web.pages["/later"] = (200, {}, encode(scenery(41, "AT LAST")))
    assert "Sent 1 again" in succeed(stack.home, "dead", "replay")
    assert stack.revision(ids[0], 2)["caption"] == "AT LAST"
    assert stack.sql("SELECT status FROM memes WHERE id = %s", ids[1]) == [{"status": "deleted"}]
