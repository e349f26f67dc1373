"""Each test fails without one of the overrides in `stream/faust_overrides.py`."""

import asyncio
import json
import os
import signal
from contextlib import closing
from unittest.mock import AsyncMock, Mock

import pytest
from aiokafka.consumer.fetcher import FetchResult
from kafka import KafkaProducer, TopicPartition

from memesift_workers.stream.checkpoints import Checkpoint, Checkpoints
from memesift_workers.stream.faust_overrides import _ConsumerThread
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
            sent = producer.send("memes.incoming", value, id_.encode(), partition=partition).get()
            producer.commit_transaction() if keep else producer.abort_transaction()
    # Kafka writes the last marker in its own time, and it must not be the log's last entry.
    where = TopicPartition("memes.incoming", partition)
    eventually(lambda: stack.verdicts.consumer.end_offsets([where])[where] == sent.offset + 2)
    stack.send(f"after {partition}", None, partition=partition)
    stack.verdicts.last(f"after {partition}")


def test_an_aborted_transaction_is_not_acted_on(fresh):
    fresh.send("before", None, partition=0).get()
    transact(fresh, 0, ("kept", REPORT, True), ("aborted", REPORT, False))
    assert fresh.sql("SELECT id FROM memes WHERE id IN ('kept', 'aborted')") == [{"id": "kept"}]


def test_offsets_move_past_a_gap_that_follows_offset_zero(fresh):
    """Faust steps over a gap of one offset by itself, so an aborted transaction widens it."""
    transact(fresh, 1, ("at zero", REPORT, True), ("aborted", REPORT, False))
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

    with fresh.holding("LOCK post_reports IN SHARE MODE"):
        if worker == "running":
            # These are still in hand when their offsets pass to other messages.
            send_some(fresh, refilled, "in hand", 6)
            eventually(lambda: fresh.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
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
            fresh.start_worker(wait=False)  # it is not ready while the lock holds its first batch
        eventually(lambda: f"may be cut partition={refilled} " in fresh.log.read_text(), 60)

    fresh.verdicts.wait(new, seconds=60)
    fresh.wait_until_committed()
    eventually(fresh.is_ready)
    # A short cut does not replay the whole log, and a whole log is not replayed at all.
    once = fresh.verdicts.wait([early[0][0], early[1][0], *early[2]])
    assert {len(verdicts) for verdicts in once.values()} == {1}


@pytest.mark.parametrize(("fetched_on", "kept"), [("the verified one", 1), ("a new one", 0)])
def test_records_are_dropped_if_the_connection_changed_before_their_fetch(fetched_on, kept):
    """The moment between a verification and its fetch is too short to hit with a real broker."""
    partition, thread = TopicPartition("memes.incoming", 0), Mock(_verify=AsyncMock())
    thread.partitions = {partition: Mock(verified_on=(verified := object()))}
    thread._connection.return_value = verified if fetched_on == "the verified one" else object()
    thread._consumer._client.ready = AsyncMock(return_value=True)
    thread._consumer._fetcher._records = fetched = {partition: Mock(FetchResult)}
    request = Mock(topics=[("memes.incoming", [(0, 25, 1)])])
    asyncio.run(_ConsumerThread._fetch_verified(thread, AsyncMock(), None, 1, request))
    assert len(fetched) == kept


def test_checkpoints_stay_few_and_near_at_every_distance():
    checkpoints, end = Checkpoints(), 20_000
    for offset in range(end):
        checkpoints.add(Checkpoint(offset, 2**32 - 1), committed=offset // 7 * 7)
    saved = checkpoints.to_metadata(end)
    offsets = [each.offset for each in Checkpoints.from_metadata(end, saved).oldest_first]
    assert len(checkpoints.oldest_first) < 40 and offsets[-1] == end - 1
    for lost in (1, 10, 100, 1_000, 10_000):
        assert end - max(each for each in offsets if each < end - lost) <= 4 * lost


@pytest.mark.parametrize("metadata", ["", "null", "a note", '{"offset":8,"checkpoints":[[7,1]]}'])
def test_an_offset_that_a_tool_has_set_is_trusted(metadata):
    assert Checkpoints.from_metadata(90, metadata).oldest_first == []
