"""Each test fails without one of the overrides in `stream/faust_overrides.py`."""

import json
import os
import signal
from contextlib import closing

import pytest
from kafka import KafkaProducer

from memesift_workers.stream.checkpoints import Checkpoint, Checkpoints
from tests.bare_stream import segment
from tests.harness import eventually

REPORT = json.dumps({"event": "report"}).encode()
# Each of these is common in a container, or belongs to another program that uses Faust.
FOREIGN = {
    "APP_VERSION": "1.4.2",
    "APP_ENV_PREFIX": "",
    "BROKER_URL": "redis://127.0.0.1:1/0",
    "FAUST_WEB_PORT": "tcp://127.0.0.1:1",
    "F_LOOP": "eventlet",
}


@pytest.fixture(scope="module")
def fresh(bare_stream):
    """A worker whose partitions are empty, and whose environment is full of others' variables."""
    bare_stream.start_worker(FOREIGN)
    yield bare_stream
    bare_stream.stop_worker()


def test_variables_that_faust_would_read_are_ignored(fresh):
    fresh.send("among variables", REPORT, partition=11)
    assert fresh.verdicts.last("among variables")["revision"] == 1
    assert len(fresh.group_members()) == 1


def transact(stack, partition, *messages):
    """Send each id and value in a transaction of its own, which is kept or aborted."""
    options = {"bootstrap_servers": stack.facts["kafka"], "transactional_id": f"tests {partition}"}
    with closing(KafkaProducer(**options, retry_backoff_ms=5)) as producer:
        producer.init_transactions()
        for id_, value, keep in messages:
            producer.begin_transaction()
            producer.send("memes.incoming", value, id_.encode(), partition=partition).get()
            producer.commit_transaction() if keep else producer.abort_transaction()
    stack.send(f"after {partition}", None, partition=partition)
    stack.verdicts.last(f"after {partition}")


def test_an_aborted_transaction_is_not_acted_on(fresh):
    fresh.send("before", None, partition=0).get()
    transact(fresh, 0, ("kept", REPORT, True), ("aborted", REPORT, False))
    assert fresh.sql("SELECT id FROM memes WHERE id IN ('kept', 'aborted')") == [{"id": "kept"}]


def test_offsets_move_past_a_marker_that_follows_offset_zero(fresh):
    transact(fresh, 1, ("at zero", REPORT, True))
    fresh.wait_until_committed()


def test_offsets_move_past_many_markers_at_once(fresh):
    transact(fresh, 2, *[("many", REPORT, True)] * 200)
    fresh.wait_until_committed()


def send_some(stack, partition, name, count):
    ids = [f"{name} {partition}.{number}" for number in range(count)]
    for id_ in ids:
        stack.send(id_, REPORT, partition=partition).get()
    return ids


@pytest.mark.parametrize(("worker", "first"), [("running", 3), ("started afterwards", 7)])
def test_nothing_is_lost_when_logs_are_cut_back(fresh, worker, first):
    """One log stays short, one is refilled past the old offset, and one is emptied and refilled."""
    short, refilled, emptied, whole = range(first, first + 4)
    early = [send_some(fresh, each, "early", 20) for each in (short, refilled, whole)]
    sizes = {each: segment(fresh.home, each).stat().st_size for each in (short, refilled)}
    cut = [id_ for each in (short, refilled, emptied) for id_ in send_some(fresh, each, "cut", 5)]
    fresh.verdicts.wait(cut + early[-1])
    fresh.wait_until_committed()

    if worker == "running":
        fresh.worker.send_signal(signal.SIGSTOP)  # so that it sees no log while it is short
    else:
        fresh.stop_worker()
    fresh.kill_kafka()
    for partition, size in (sizes | {emptied: 0}).items():
        os.truncate(segment(fresh.home, partition), size)
    fresh.start_kafka()
    counts = {short: 2, refilled: 8, emptied: 8, whole: 1}
    new = [id_ for each, n in counts.items() for id_ in send_some(fresh, each, "new", n)]
    if worker == "running":
        fresh.worker.send_signal(signal.SIGCONT)
    else:
        fresh.start_worker()

    fresh.verdicts.wait(new, seconds=60)
    fresh.wait_until_committed()
    eventually(fresh.is_ready)
    # A short cut does not replay the whole log, and a whole log is not replayed at all.
    once = fresh.verdicts.wait([early[0][0], early[1][0], *early[2]])
    assert {len(verdicts) for verdicts in once.values()} == {1}


def test_checkpoints_stay_few_and_near_at_every_distance():
    checkpoints, end = Checkpoints(), 20_000
    for offset in range(end):
        checkpoints.add(Checkpoint(offset, 2**32 - 1))
        if offset % 7 == 0:
            checkpoints.thin_out(offset)
    saved = checkpoints.to_metadata(end)
    offsets = [each.offset for each in Checkpoints.from_metadata(end, saved).oldest_first]
    assert len(checkpoints.oldest_first) < 40 and offsets[-1] == end - 1
    for lost in (1, 10, 100, 1_000, 10_000):
        assert end - max(each for each in offsets if each < end - lost) <= 4 * lost


@pytest.mark.parametrize("metadata", ["", "null", "a note", '{"offset":8,"checkpoints":[[7,1]]}'])
def test_an_offset_that_a_tool_has_set_is_trusted(metadata):
    assert Checkpoints.from_metadata(90, metadata).oldest_first == []
