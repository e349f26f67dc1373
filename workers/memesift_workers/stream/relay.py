"""Publish the outbox, in order. Every worker runs a relay, and they take turns."""

import threading
import time
from collections.abc import Callable
from itertools import chain

import structlog
from kafka import KafkaProducer
from kafka.errors import MessageSizeTooLargeError, RecordListTooLargeError

from memesift_core.errors import Outage
from memesift_workers import metrics
from memesift_workers.domain.topic_names import DEAD, VERDICTS
from memesift_workers.store import outbox
from memesift_workers.store.database import Database
from memesift_workers.stream.brokers import Brokers, abandon
from memesift_workers.stream.shorten import shorter_forms

_POLL_SECONDS = 0.5
_TOO_LARGE = (MessageSizeTooLargeError, RecordListTooLargeError)

log = structlog.get_logger()


class Relay:
    """Publishes the outbox to Kafka and the feed, and calls `on_published` after each commit."""

    def __init__(
        self, database: Database, brokers: Brokers, on_published: Callable[[], None]
    ) -> None:
        self._database = database
        self._on_published = on_published
        self._brokers = brokers
        self._topics = {VERDICTS: brokers.verdicts, DEAD: brokers.dead}
        self._producer: KafkaProducer | None = None
        self._wanted = threading.Event()

    def wake(self) -> None:
        """Make the relay check the outbox now, without waiting for its next poll."""
        self._wanted.set()

    def run(self) -> None:
        """Publish the outbox forever. A record may be published twice, but waits out any outage."""
        while True:
            self._wanted.clear()
            try:
                with self._database.begin() as connection:
                    published = outbox.drain(connection, self._publish)
            except Outage as outage:
                log.warning("relay is waiting", cause=str(outage))
                time.sleep(_POLL_SECONDS)
                continue
            if published:
                self._on_published()
            else:
                self._wanted.wait(_POLL_SECONDS)

    def _publish(self, records: list[outbox.OutboxEntry]) -> None:
        """Send records in order, and wait until Kafka has all that it can ever take."""
        with self._brokers.as_outage():
            while (sent := self._send(records)) < len(records):
                self._send_shortened(records[sent])
                records = records[sent + 1 :]

    def _send_shortened(self, record: outbox.OutboxEntry) -> None:
        """Send as much of a record as its topic takes. The feed still gets a verdict whole."""
        topic = self._topics[record.topic]
        # The whole record comes first, in case only the batch that it was in was too large.
        for value in chain([record.value], shorter_forms(record.value)):
            if self._send([record._replace(value=value)]):
                if value == record.value:
                    return
                outcome = "shortened"
                break
        else:
            outcome = "dropped"
        metrics.OVERSIZED.labels(topic, outcome).inc()
        log.warning("a record exceeds its topic's max.message.bytes", topic=topic, outcome=outcome)

    def _send(self, records: list[outbox.OutboxEntry]) -> int:
        """Send records, and count those that Kafka took before it found one too large."""
        producer, self._producer = self._producer or self._brokers.producer(), None
        sent = 0
        try:
            receipts = [
                producer.send(self._topics[topic], value.encode(), key.encode())
                for topic, key, value in records
            ]
            for record, receipt in zip(records, receipts, strict=True):
                receipt.get()
                metrics.PUBLISHED.labels(self._topics[record.topic]).inc()
                sent += 1
        except BaseException as error:
            abandon(producer)  # its buffered records must not overtake the retry
            if not isinstance(error, _TOO_LARGE):
                raise
        else:
            self._producer = producer
        return sent
