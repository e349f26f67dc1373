"""The Faust agent, in the one pattern that loses nothing.

Faust's usual patterns acknowledge an event even when the agent raises. So values stay raw, one
batch is in hand at a time, and it is acknowledged, in order, only after its commit. No exception
leaves the loop: an outage is retried in place, and anything else ends the process.
"""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import stamina
import structlog

from memesift_core.errors import Outage
from memesift_workers import metrics
from memesift_workers.domain.events import KafkaRecord, parse
from memesift_workers.ingest.fetch import SlowHosts
from memesift_workers.ingest.pipeline import BATCH, Pipeline
from memesift_workers.stream.brokers import Brokers
from memesift_workers.stream.faust_overrides import App, SASLCredentials, SSLCredentials
from memesift_workers.stream.progress import Progress
from memesift_workers.stream.relay import Relay

_GATHER_SECONDS = 0.05

log = structlog.get_logger()


def build_app(
    brokers: Brokers, pipeline: Pipeline, relay: Relay, progress: Progress, scratch: Path
) -> App:
    """Build the app whose agent runs each batch through the pipeline, and then wakes the relay."""
    slow_hosts = SlowHosts()

    def commit(records: list[KafkaRecord]) -> None:
        pipeline.run([parse(record) for record in records], "stream", slow_hosts)
        relay.wake()

    app = App(
        brokers.group,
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

    @app.agent(app.topic(brokers.incoming, allow_empty=True), concurrency=1)
    async def judge(stream: Any) -> None:
        async for events in stream.noack_take(BATCH, within=_GATHER_SECONDS):
            try:
                await _until_committed(
                    commit, progress, [_record(event.message) for event in events]
                )
            except Exception:
                log.exception("stopping; the batch will be delivered again")
                os._exit(1)
            for event in events:
                await stream.ack(event)

    @app.on_partitions_assigned.connect  # type: ignore[arg-type]
    async def joined(_: Any, assigned: Any, **__: Any) -> None:
        progress.assigned({each.partition for each in assigned})

    return app


def _credentials(brokers: Brokers) -> Any:
    if brokers.username:
        login = {"username": brokers.username, "password": brokers.password}
        return SASLCredentials(**login, mechanism=brokers.mechanism, ssl_context=brokers.tls)
    return brokers.tls and SSLCredentials(brokers.tls)


async def _until_committed(
    commit: Callable[[list[KafkaRecord]], None], progress: Progress, records: list[KafkaRecord]
) -> None:
    async for attempt in stamina.retry_context(Outage, attempts=None, timeout=None, wait_max=3):
        with attempt:
            if attempt.num > 1:
                metrics.OUTAGES.inc()
            progress.moved(busy=True)
            await asyncio.to_thread(commit, records)
    progress.moved(busy=False)


def _record(message: Any) -> KafkaRecord:
    time_ms = round(message.timestamp * 1000)
    return KafkaRecord(
        message.topic, message.partition, message.offset, time_ms, message.key, message.value
    )
