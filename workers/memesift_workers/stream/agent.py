"""The Faust agent, in the one pattern that loses nothing.

Faust's usual patterns acknowledge an event even when the agent raises. So values stay raw, one
batch is in hand at a time, and it is acknowledged, in order, only after its commit. No exception
leaves the loop: an outage is retried in place, and anything else ends the process.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

import faust
import stamina
import structlog
from faust.transport.drivers import aiokafka

from memesift_core.errors import Outage
from memesift_workers import metrics
from memesift_workers.domain.events import KafkaRecord
from memesift_workers.domain.topic_names import GROUP, INCOMING
from memesift_workers.ingest.pipeline import BATCH
from memesift_workers.service.watchdog import Watchdog
from memesift_workers.stream.brokers import Brokers

_GATHER_SECONDS = 0.05

log = structlog.get_logger()


def build_app(
    brokers: Brokers, settle: Callable[[list[KafkaRecord]], None], watchdog: Watchdog, scratch: Path
) -> faust.App:
    """`settle` runs in a thread. It commits a batch or raises."""
    app = faust.App(
        GROUP,
        broker=[f"kafka://{broker}" for broker in brokers.addresses],
        broker_credentials=_credentials(brokers),
        datadir=scratch,
        web_enabled=False,
        web_bind="127.0.0.1",
        topic_disable_leader=True,
        topic_allow_declare=False,
        key_serializer="raw",
        value_serializer="raw",
        stream_buffer_maxsize=32,  # it counts messages, and these are pictures
        stream_recovery_delay=0,
        broker_commit_interval=1,
        broker_session_timeout=10,
        broker_heartbeat_interval=2,
    )
    app.transport.Consumer = _CommittedOnly  # type: ignore[misc]

    @app.agent(app.topic(INCOMING, allow_empty=True), concurrency=1)
    async def judge(stream: Any) -> None:
        async for events in stream.noack_take(BATCH, within=_GATHER_SECONDS):
            try:
                await _until_settled(settle, watchdog, [_record(event.message) for event in events])
            except Exception:
                log.exception("stopping; the batch will be delivered again")
                os._exit(1)
            for event in events:
                await stream.ack(event)

    @app.on_partitions_assigned.connect  # type: ignore[arg-type]
    async def joined(_: Any, assigned: Any, **__: Any) -> None:
        watchdog.looped()
        watchdog.joined, watchdog.partitions = True, {each.partition for each in assigned}

    return app


def _credentials(brokers: Brokers) -> Any:
    if brokers.username:
        login = {"username": brokers.username, "password": brokers.password}
        return faust.SASLCredentials(**login, mechanism=brokers.mechanism, ssl_context=brokers.tls)
    return brokers.tls and faust.SSLCredentials(brokers.tls)


async def _until_settled(
    settle: Callable[[list[KafkaRecord]], None], watchdog: Watchdog, records: list[KafkaRecord]
) -> None:
    async for attempt in stamina.retry_context(Outage, attempts=None, timeout=None, wait_max=3):
        with attempt:
            if attempt.num > 1:
                metrics.OUTAGES.inc()
            watchdog.moved(busy=True)
            await asyncio.to_thread(settle, records)
    watchdog.moved(busy=False)


def _record(message: Any) -> KafkaRecord:
    time_ms = round(message.timestamp * 1000)
    return KafkaRecord(
        message.topic, message.partition, message.offset, time_ms, message.key, message.value
    )


class _CommittedOnlyThread(aiokafka.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"
        return consumer


class _CommittedOnly(aiokafka.Consumer):
    """For platforms that produce in transactions, whose markers leave gaps among the offsets."""

    def _new_consumer_thread(self) -> Any:
        """Faust has no setting for this, and would act on the messages of aborted transactions."""
        return _CommittedOnlyThread(self, loop=self.loop, beacon=self.beacon)

    async def getmany(self, timeout: float) -> AsyncIterator[Any]:
        """Faust overlooks a gap that follows offset 0, and would never commit past it."""
        async for partition, message in super().getmany(timeout):
            if self._read_offset[partition] == 0:
                await self._add_gap(partition, 1, message.offset)
            yield partition, message

    async def _add_gap(self, tp: Any, offset_from: int, offset_to: int) -> None:
        """Faust counts the message after a gap twice, and so would commit past one gap a second."""
        await super()._add_gap(tp, offset_from, offset_to - 1)
