"""The topics, and kafka-python's clients set up for them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import KafkaError, TopicAlreadyExistsError

from memesift_models.errors import Outage
from memesift_workers.topic_names import DEAD, INCOMING, VERDICTS

PARTITIONS = 12
RETENTION_DAYS = 7
# Room for the largest picture in base64.
MAX_MESSAGE_BYTES = 32 * 2**20

TIMEOUTS = {"bootstrap_timeout_ms": 5_000, "request_timeout_ms": 15_000}


@contextmanager
def as_outage(brokers: str) -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise Outage(f"Kafka at {brokers} is not answering: {error}") from None


def create_topics(brokers: str) -> None:
    """Those that exist are left as they are. Blocks, and raises `Outage`."""
    configs = {
        "retention.ms": str(RETENTION_DAYS * 86_400_000),
        "max.message.bytes": str(MAX_MESSAGE_BYTES),
    }
    options = {"num_partitions": PARTITIONS, "configs": configs}
    with as_outage(brokers), closing(open_admin(brokers)) as admin:
        for topic in {INCOMING, VERDICTS, DEAD} - set(admin.list_topics()):
            with suppress(TopicAlreadyExistsError):
                admin.create_topics({topic: options}, wait_for_metadata=True)


def open_admin(brokers: str) -> KafkaAdminClient:
    return KafkaAdminClient(bootstrap_servers=brokers.split(","), **TIMEOUTS)


def open_producer(brokers: str) -> KafkaProducer:
    """An idempotent one, which keeps each key's order through retries."""
    return KafkaProducer(
        bootstrap_servers=brokers.split(","),
        enable_idempotence=True,
        max_request_size=MAX_MESSAGE_BYTES,
        batch_size=256 * 1024,
        linger_ms=2,
        delivery_timeout_ms=30_000,
        max_block_ms=15_000,
        allow_auto_create_topics=False,
        **TIMEOUTS,
    )
