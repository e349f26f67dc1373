"""Connect to Kafka, and create memesift's topics there."""

import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError, TopicAlreadyExistsError

from memesift_core.errors import Outage, UserError
from memesift_core.settings import Settings
from memesift_workers.domain.topic_names import DEAD, INCOMING, VERDICTS

PARTITIONS = 12
RETENTION_DAYS = 7
# This leaves room for the largest picture in base64.
MAX_MESSAGE_BYTES = 32 * 2**20


class Brokers:
    """A factory for blocking Kafka clients. Use them inside `as_outage`."""

    def __init__(self, settings: Settings) -> None:
        self.addresses = settings.kafka.split(",")
        self.mechanism = settings.kafka_mechanism
        self.username, self.password = settings.kafka_username, settings.kafka_password
        self.tls = _tls(settings) if settings.kafka_uses_tls else None

    @contextmanager
    def as_outage(self) -> Iterator[None]:
        """Turn any Kafka error raised in the block into `Outage`."""
        try:
            yield
        except KafkaError as error:
            raise Outage(f"Kafka at {','.join(self.addresses)} is not answering: {error}") from None

    def create_topics(self) -> None:
        """Create the missing topics, and leave existing ones unchanged. Raises `Outage`."""
        configs = {
            "retention.ms": str(RETENTION_DAYS * 86_400_000),
            "max.message.bytes": str(MAX_MESSAGE_BYTES),
        }
        options = {"num_partitions": PARTITIONS, "configs": configs}
        with self.as_outage(), closing(self.admin()) as admin:
            for topic in {INCOMING, VERDICTS, DEAD} - set(admin.list_topics()):
                with suppress(TopicAlreadyExistsError):
                    admin.create_topics({topic: options}, wait_for_metadata=True)

    def admin(self) -> KafkaAdminClient:
        return KafkaAdminClient(**self._options())

    def consumer(self, **options: Any) -> KafkaConsumer:
        return KafkaConsumer(isolation_level="read_committed", **self._options(), **options)

    def producer(self) -> KafkaProducer:
        """Create an idempotent producer, which keeps each key's order through retries."""
        return KafkaProducer(
            enable_idempotence=True,
            max_request_size=MAX_MESSAGE_BYTES,
            batch_size=256 * 1024,
            linger_ms=2,
            delivery_timeout_ms=30_000,
            max_block_ms=15_000,
            allow_auto_create_topics=False,
            **self._options(),
        )

    def _options(self) -> dict[str, Any]:
        options: dict[str, Any] = {
            "bootstrap_servers": self.addresses,
            "security_protocol": "SASL_" * bool(self.username)
            + ("SSL" if self.tls else "PLAINTEXT"),
            "ssl_context": self.tls,
            "bootstrap_timeout_ms": 5_000,
            "request_timeout_ms": 15_000,
        }
        if self.username:
            options |= {"sasl_mechanism": self.mechanism, "sasl_plain_username": self.username}
            options |= {"sasl_plain_password": self.password}
        return options


def _tls(settings: Settings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca or None)
        if settings.kafka_certificate:
            context.load_cert_chain(settings.kafka_certificate)
    except OSError as error:
        cause = f"Cannot read MEMESIFT_KAFKA_CA or MEMESIFT_KAFKA_CERTIFICATE: {error.strerror}."
        raise UserError(cause) from None
    return context
