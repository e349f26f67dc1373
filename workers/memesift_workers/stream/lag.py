"""Keep the gauges of waiting work up to date. One that cannot be measured reads NaN."""

import math
import time
from collections.abc import Collection
from contextlib import closing

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition

from memesift_core.errors import Outage
from memesift_workers import metrics
from memesift_workers.domain.topic_names import GROUP, INCOMING
from memesift_workers.service.watchdog import Watchdog
from memesift_workers.store import outbox
from memesift_workers.store.database import Database
from memesift_workers.stream.brokers import Brokers

_EVERY_SECONDS = 2
# In no group, so that it takes no partition from a worker and commits nothing.
_PEEKING = {
    "auto_offset_reset": "earliest",
    "max_partition_fetch_bytes": 65_536,
    "fetch_max_wait_ms": 100,
}

_Spans = dict[TopicPartition, range]


def watch_outbox(database: Database) -> None:
    while True:
        try:
            with database.begin() as connection:
                metrics.OUTBOX_AGE.set(outbox.age(connection))
        except Outage:
            metrics.OUTBOX_AGE.set(math.nan)
        time.sleep(_EVERY_SECONDS)


def watch_lag(brokers: Brokers, watchdog: Watchdog) -> None:
    while True:
        try:
            with (
                brokers.as_outage(),
                closing(brokers.consumer(**_PEEKING)) as consumer,
                closing(brokers.admin()) as admin,
            ):
                spans: _Spans = {}
                while True:
                    earlier, spans = spans, _uncommitted(admin, consumer)
                    lags, age = _measure(consumer, spans, earlier, watchdog.partitions)
                    watchdog.saw_waiting(lags)
                    metrics.LAG.set(sum(lags.values()))
                    metrics.OLDEST_UNJUDGED.set(age)
                    time.sleep(_EVERY_SECONDS)
        except Outage:
            watchdog.saw_waiting(())
            metrics.LAG.set(math.nan)
            metrics.OLDEST_UNJUDGED.set(math.nan)
            time.sleep(_EVERY_SECONDS)


def _uncommitted(admin: KafkaAdminClient, consumer: KafkaConsumer) -> _Spans:
    partitions = [TopicPartition(INCOMING, n) for n in consumer.partitions_for_topic(INCOMING)]
    committed = {p: each.offset for p, each in admin.list_group_offsets(GROUP)[GROUP].items()}
    first, end = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
    return {p: range(max(first[p], committed.get(p, 0)), end[p]) for p in partitions}


def _measure(
    consumer: KafkaConsumer, spans: _Spans, earlier: _Spans, ours: Collection[int]
) -> tuple[dict[int, int], float]:
    """A partition that another worker is moving through is not read: all would read them all."""
    lags, oldest = {}, time.time()
    for partition, span in spans.items():
        is_moving = span.start > earlier.get(partition, span).start
        if span and is_moving and partition.partition not in ours:
            lags[partition.partition] = len(span)
        elif sent_at := _first_time(consumer, partition, span.start, span.stop):
            lags[partition.partition] = len(span)
            oldest = min(oldest, sent_at)
    return lags, time.time() - oldest if lags else 0


def _first_time(
    consumer: KafkaConsumer, partition: TopicPartition, start: int, end: int
) -> float | None:
    """None where the offsets hold no message, as after a transaction's closing marker."""
    if start >= end:
        return None
    consumer.assign([partition])
    consumer.seek(partition, start)
    for _ in range(50):
        for records in consumer.poll(200, max_records=1).values():
            return records[0].timestamp / 1000
        if consumer.position(partition) >= end:
            return None
    raise Outage("Kafka did not return the oldest message.")
