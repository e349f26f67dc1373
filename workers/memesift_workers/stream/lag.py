"""Measure how many messages wait for the consumer group, and for how long."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition

from memesift_core.errors import Outage
from memesift_workers.stream.brokers import Brokers

# The consumer that peeks is in no group, so it takes no partition and commits nothing.
_PEEKING = {
    "auto_offset_reset": "earliest",
    "max_partition_fetch_bytes": 65_536,
    "fetch_max_wait_ms": 100,
    "allow_auto_create_topics": False,
}

_Spans = dict[TopicPartition, range]


def measure_lag(
    brokers: Brokers, assigned: Callable[[], Collection[int]]
) -> Iterator[tuple[dict[int, int], float]]:
    """Yield each partition's lag, and the age of the oldest waiting message, until an `Outage`.

    `assigned` gives this worker's partitions.
    """
    with (
        brokers.as_outage(),
        closing(brokers.consumer(**_PEEKING)) as consumer,
        closing(brokers.admin()) as admin,
    ):
        spans: _Spans = {}
        while True:
            earlier, spans = spans, _uncommitted(brokers, admin, consumer)
            yield _measure(consumer, spans, earlier, assigned())


def _uncommitted(brokers: Brokers, admin: KafkaAdminClient, consumer: KafkaConsumer) -> _Spans:
    topic, group = brokers.incoming, brokers.group
    committed = {p: each.offset for p, each in admin.list_group_offsets(group)[group].items()}
    partitions = [TopicPartition(topic, n) for n in consumer.partitions_for_topic(topic)]
    if not partitions:
        raise Outage(f"Kafka has no topic {topic}.")
    first, end = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
    return {p: range(max(first[p], committed.get(p, 0)), end[p]) for p in partitions}


def _measure(
    consumer: KafkaConsumer, spans: _Spans, earlier: _Spans, ours: Collection[int]
) -> tuple[dict[int, int], float]:
    """Peek at the oldest messages, but leave a partition that another worker is moving through."""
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
    """Return the first message's time, or None if the offsets hold only transaction markers."""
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
