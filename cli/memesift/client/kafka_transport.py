"""Carry a client's messages and verdicts through Kafka."""

from contextlib import closing

from kafka import KafkaProducer, TopicPartition

from memesift_core.settings import Settings, load_settings
from memesift_local import status
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.stream.brokers import Brokers


class KafkaTransport:
    def __init__(self, settings: Settings | None) -> None:
        self._brokers = Brokers(settings or status.joined(load_settings()).settings)
        self._brokers.create_topics()
        with self._brokers.as_outage():
            self._consumer = self._brokers.consumer(auto_offset_reset="earliest")
            topic = self._brokers.verdicts
            numbers = self._consumer.partitions_for_topic(topic)
            self._consumer.assign(partitions := [TopicPartition(topic, n) for n in numbers])
            for partition, offset in self._consumer.end_offsets(partitions).items():
                self._consumer.seek(partition, offset)
            self._producer: KafkaProducer = self._brokers.producer()

    def send(self, key: str | None, message: bytes) -> None:
        with self._brokers.as_outage():
            self._producer.send(self._brokers.incoming, message, key and key.encode()).get()

    def next_verdict(self) -> Verdict | None:
        with self._brokers.as_outage():
            batches = self._consumer.poll(200, max_records=1)
        return next((Verdict.model_validate_json(each.value) for [each] in batches.values()), None)

    def close(self) -> None:
        with closing(self._consumer):
            self._producer.close()
