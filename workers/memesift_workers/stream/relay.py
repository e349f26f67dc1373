"""Publish the outbox, in order. Every worker runs a relay, and they take turns."""

import threading
import time

import structlog
from kafka import KafkaProducer

from memesift_core.errors import Outage
from memesift_workers import metrics
from memesift_workers.store import outbox
from memesift_workers.store.database import Database
from memesift_workers.stream.brokers import Brokers

_POLL_SECONDS = 0.5

log = structlog.get_logger()


class Relay:
    """Publishes the records of the outbox table to Kafka."""

    def __init__(self, database: Database, brokers: Brokers) -> None:
        self._database = database
        self._brokers = brokers
        self._producer: KafkaProducer | None = None
        self._wanted = threading.Event()

    def wake(self) -> None:
        """Make the relay check the outbox now, without waiting for its next poll."""
        self._wanted.set()

    def run(self) -> None:
        """Publish the outbox forever. A record may be published twice, but is never dropped."""
        while True:
            self._wanted.clear()
            try:
                with self._database.begin() as connection:
                    published = outbox.drain(connection, self._publish)
            except Outage as outage:
                log.warning("relay is waiting", cause=str(outage))
                time.sleep(_POLL_SECONDS)
                continue
            if not published:
                self._wanted.wait(_POLL_SECONDS)

    def _publish(self, records: list[outbox.OutboxEntry]) -> None:
        """Send records and wait until Kafka has them all. A producer that fails is discarded."""
        with self._brokers.as_outage():
            producer, self._producer = self._producer or self._brokers.producer(), None
            try:
                receipts = [
                    producer.send(topic, value.encode(), key.encode())
                    for topic, key, value in records
                ]
                for receipt in receipts:
                    receipt.get()
            except BaseException:
                producer.close(timeout=0)  # its buffered records must not overtake the retry
                raise
            self._producer = producer
        for record in records:
            metrics.PUBLISHED.labels(record.topic).inc()
