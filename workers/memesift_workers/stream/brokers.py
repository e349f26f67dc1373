"""Connect to Kafka, and create memesift's topics there."""

import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import structlog
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors

from memesift_core.errors import Outage, UserError
from memesift_core.settings import Settings

PARTITIONS = 12
RETENTION_DAYS = 7
# This leaves room for the largest picture in base64.
MAX_MESSAGE_BYTES = 32 * 2**20
# These are tried in turn on a cluster that allows less.
_SMALLER_MESSAGE_BYTES = (20 * 2**20, 8 * 2**20, 2 * 2**20)
_CLOSE_SECONDS = 5
_REFUSED_OPTIONS = (
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
    errors.InvalidPartitionsError,
    errors.InvalidRequestError,
)

log = structlog.get_logger()


class Brokers:
    """A factory for blocking Kafka clients. Use them inside `as_outage`."""

    def __init__(self, settings: Settings) -> None:
        self.addresses = settings.kafka.split(",")
        self.incoming, self.verdicts = settings.incoming_topic, settings.verdicts_topic
        self.dead, self.group = settings.dead_topic, settings.consumer_group
        self.mechanism = settings.kafka_mechanism
        self.username, self.password = settings.kafka_username, settings.kafka_password
        self.tls = _tls(settings) if settings.kafka_uses_tls else None

    @contextmanager
    def as_outage(self) -> Iterator[None]:
        """Turn any Kafka error raised in the block into an `Outage` that names its cause."""
        try:
            yield
        except errors.KafkaError as error:
            fault = "refuses us" if _is_refusal(error) else "is not answering"
            raise Outage(f"Kafka at {','.join(self.addresses)} {fault}: {error}") from None

    def missing_topics(self, admin: KafkaAdminClient) -> list[str]:
        return sorted({self.incoming, self.verdicts, self.dead} - set(admin.list_topics()))

    def create_topics(self) -> None:
        """Create the missing topics, and leave existing ones unchanged. Raises `Outage`."""
        with self.as_outage(), closing(self.admin()) as admin:
            for topic in self.missing_topics(admin):
                _create_topic(admin, topic)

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


def abandon(producer: KafkaProducer) -> None:
    """Close a producer, and drop the records that it has not yet sent.

    `close(timeout=0)` would raise while any is buffered, and leave the producer sending them.
    """
    producer._sender.force_close()
    with suppress(errors.KafkaError):
        producer.close(timeout=_CLOSE_SECONDS)


def _is_refusal(error: errors.KafkaError) -> bool:
    return isinstance(error, errors.BrokerResponseError) and not error.retriable


def _create_topic(admin: KafkaAdminClient, topic: str) -> None:
    """Create a topic with the best options that the cluster allows."""
    refusal = None
    for options in _topic_options():
        try:
            admin.create_topics({topic: options}, wait_for_metadata=True)
        except errors.TopicAlreadyExistsError:
            return
        except errors.KafkaError as error:
            if not _is_refusal(error):
                raise
            refusal = type(error).__name__
            if not isinstance(error, _REFUSED_OPTIONS):
                break
        else:
            if refusal:
                log.warning("Kafka allows only a lesser topic", topic=topic, why=refusal, **options)
            return
    cure = "Create it, or let memesift's login see it."
    raise Outage(f"The topic {topic} is missing, and Kafka refuses to create it: {refusal}. {cure}")


def _topic_options() -> Iterator[dict[str, Any]]:
    """Yield a new topic's options, from the best down to the cluster's own defaults."""
    sizes = [{"max.message.bytes": str(n)} for n in (MAX_MESSAGE_BYTES, *_SMALLER_MESSAGE_BYTES)]
    for partitions in ({"num_partitions": PARTITIONS}, {}):
        for size in (*sizes, {}):
            for retention in ({"retention.ms": str(RETENTION_DAYS * 86_400_000)}, {}):
                yield {**partitions, "configs": size | retention}


def _tls(settings: Settings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca or None)
        if settings.kafka_certificate:
            context.load_cert_chain(settings.kafka_certificate)
    except OSError as error:
        cause = f"Cannot read MEMESIFT_KAFKA_CA or MEMESIFT_KAFKA_CERTIFICATE: {error.strerror}."
        raise UserError(cause) from None
    return context
