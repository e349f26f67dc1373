"""Every place where memesift overrides the internals of Faust, and of its client aiokafka.

Each has a test in `tests/workers/test_faust_overrides.py` that fails without it. Check them all
when Faust's or aiokafka's version changes. Import Faust only through this module.
"""

import os
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakSet

import structlog
from aiokafka import errors
from aiokafka.client import ConnectionGroup
from aiokafka.consumer.fetcher import READ_UNCOMMITTED, FetchResult, OffsetResetStrategy
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.structs import OffsetAndMetadata, TopicPartition

from memesift_workers.stream.checkpoints import Checkpoint, Checkpoints, checkpoint


@contextmanager
def _without_faust_variables() -> Iterator[None]:
    """Hide the variables that Faust reads while it is imported. They are another program's."""
    names = [name for name in os.environ if name.startswith(("FAUST_", "F_", "DEVLOG"))]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)


with _without_faust_variables():
    from faust import App as FaustApp
    from faust import SASLCredentials, SSLCredentials
    from faust.transport.drivers import aiokafka

__all__ = ["App", "SASLCredentials", "SSLCredentials"]

log = structlog.get_logger()


class App(FaustApp):
    """Faust's app, with memesift's consumer, and with no settings but those that it is given."""

    def __init__(self, group: str, **settings: Any) -> None:
        # Faust would let `APP_VERSION`, `BROKER_URL` and dozens more overrule the arguments.
        super().__init__(group, env={}, **settings)
        self.transport.Consumer = _Consumer  # type: ignore[misc]


@dataclass
class _Partition:
    """What was read from a partition, and the connection on which its log was seen to match."""

    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    verified_on: object = None


class _ConsumerThread(aiokafka.AIOKafkaConsumerThread):
    """The thread that runs aiokafka. It goes back in a log that no longer holds what was read."""

    _consumer: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        self.partitions: dict[Any, _Partition] = defaultdict(_Partition)

    def _create_worker_consumer(self, transport: Any) -> Any:
        """Skip the messages of aborted transactions. Faust has no setting for this."""
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"
        return consumer

    async def on_start(self) -> None:
        await super().on_start()
        consumer, fetcher = self._consumer, self._consumer._fetcher
        consumer.commit = partial(self._commit_with_checkpoints, consumer.commit)
        consumer.seek_to_committed = self._seek_with_checkpoints
        fetcher._proc_fetch_request = partial(self._fetch_verified, fetcher._proc_fetch_request)

    async def _commit_with_checkpoints(self, commit: Any, offsets: Mapping[Any, Any]) -> None:
        """Save each partition's checkpoints with its offset, for whichever worker reads on."""
        described = {
            tp: OffsetAndMetadata(offset, self.partitions[tp].checkpoints.to_metadata(offset))
            for tp, (offset, _) in offsets.items()
        }
        await commit(described)

    async def _seek_with_checkpoints(self) -> dict[Any, int | None]:
        """Seek to the committed offsets as aiokafka does, and load their checkpoints."""
        consumer = self._consumer
        assigned = consumer.assignment()
        committed = await consumer._coordinator.fetch_committed_offsets(assigned)
        offsets: dict[Any, int | None] = dict.fromkeys(assigned)
        for tp in assigned & consumer.assignment():
            offset, metadata = committed.get(tp, (-1, ""))
            self.partitions[tp] = _Partition(Checkpoints.from_metadata(offset, metadata))
            if offset >= 0:
                offsets[tp] = offset
                consumer._fetcher.seek_to(tp, offset)
        return offsets

    async def _fetch_verified(self, fetch: Any, assignment: Any, node: int, request: Any) -> bool:
        """Fetch, but keep no records from a log that was not verified on the same connection.

        A log is cut back only when its broker restarts or its leader changes. Either way the
        connection is a new one, so a steady stream needs no extra request.
        """
        asked = [TopicPartition(topic, each[0]) for topic, rows in request.topics for each in rows]
        if await self._consumer._client.ready(node):
            for tp in asked:
                with suppress(errors.KafkaError):  # the fetch meets it too, and handles it
                    await self._verify(assignment, node, tp)
        has_news = await fetch(assignment, node, request)
        fetched = self._consumer._fetcher._records
        for tp in asked:
            is_verified = self.partitions[tp].verified_on is self._connection(node)
            if not is_verified and isinstance(fetched.get(tp), FetchResult):
                del fetched[tp]
        return has_news

    def _connection(self, node: int) -> object:
        return self._consumer._client._conns.get((node, ConnectionGroup.DEFAULT))

    async def _verify(self, assignment: Any, node: int, tp: TopicPartition) -> None:
        """Move back to the newest checkpoint that the log still holds, or else to its start."""
        partition, connection = self.partitions[tp], self._connection(node)
        if partition.verified_on is connection:
            return
        state = assignment.state_value(tp)
        newest_first = partition.checkpoints.oldest_first[::-1]
        for lost, each in enumerate(newest_first):
            if await self._holds(node, tp, each):
                # After a cut, reading one record again makes Faust commit the lower offset.
                resume = each.offset if lost else each.offset + 1
                if state.has_valid_position and resume < state.position:
                    state.seek(resume)
                break
        else:
            if newest_first:
                state.await_reset(OffsetResetStrategy.EARLIEST)
        partition.verified_on = connection

    async def _holds(self, node: int, tp: TopicPartition, wanted: Checkpoint) -> bool:
        """Tell whether the log has that record at that offset, unless compaction has taken it."""
        one_batch = [(tp.topic, [(tp.partition, wanted.offset, 1)])]
        request = FetchRequest(0, 0, 1, READ_UNCOMMITTED, one_batch)
        [(_, [(_, code, *_, data)])] = (await self._consumer._client.send(node, request)).topics
        if code == errors.OffsetOutOfRangeError.errno:
            return False
        if code:
            raise errors.for_code(code)
        batches = MemoryRecords(data)
        while batches.has_next():
            for record in batches.next_batch():
                if record.offset >= wanted.offset:
                    found = checkpoint(record.offset, record.timestamp, record.key, record.value)
                    return found == wanted or found.offset > wanted.offset
        return False


class _Consumer(aiokafka.Consumer):
    """Faust's consumer, made to follow a log backwards, and to commit past transactions' gaps."""

    _thread: _ConsumerThread

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._last_offset: dict[Any, int] = {}
        self._in_flight: dict[Any, WeakSet[Any]] = defaultdict(WeakSet)

    def _new_consumer_thread(self) -> Any:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def getmany(self, timeout: float) -> AsyncIterator[Any]:
        async for tp, message in super().getmany(timeout):
            offset = message.offset
            if offset < max(self._read_offset[tp] or 0, self._last_offset.get(tp, -1) + 1):
                await self._rewind(tp, offset)
            # Faust overlooks a gap that follows offset 0, and would never commit past it.
            if self._read_offset[tp] == 0:
                await self._add_gap(tp, 1, offset)
            read = checkpoint(offset, round(message.timestamp * 1000), message.key, message.value)
            self._thread.partitions[tp].checkpoints.add(read, self._committed_offset[tp] or 0)
            self._last_offset[tp] = offset
            self._in_flight[tp].add(message)
            yield tp, message

    async def _rewind(self, tp: Any, offset: int) -> None:
        """Start afresh at an offset that was read before.

        Faust would drop the messages below its old position, and never commit backwards.
        """
        if offset < (self._read_offset[tp] or 0):
            log.warning("going back in a log that may be cut", partition=tp.partition, to=offset)
        while await self.maybe_wait_for_commit_to_finish():
            pass
        for message in self._in_flight.pop(tp, ()):
            message.acked = True  # it is still judged, but its offset may now be another's
        for bookkeeping in (self._gap, self._acked, self._acked_index):
            bookkeeping.pop(tp, None)
        self._read_offset[tp], self._committed_offset[tp] = offset, offset or None

    async def _add_gap(self, tp: Any, offset_from: int, offset_to: int) -> None:
        """Leave out the message after a gap, or Faust commits past only one gap a second."""
        await super()._add_gap(tp, offset_from, offset_to - 1)
