"""The tables of messages that are on their way in, and of verdicts on their way out."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.schema import SchemaItem

from memesift_workers.store.tables.columns import CLOCK, JSON, NOW, TIME, metadata, serial


def _record_position() -> list[SchemaItem]:
    """Return the columns that say where a message lay, by which it is stored only once."""
    return [
        Column("topic", Text, nullable=False),
        Column("partition", Integer, nullable=False),
        Column("offset", BigInteger, nullable=False),
        Column("timestamp_ms", BigInteger, nullable=False),
        UniqueConstraint("topic", "partition", "offset", "timestamp_ms"),
    ]


# Messages that came over HTTP, and wait for a worker. `key` is the message's id.
inbox = Table(
    "inbox",
    metadata,
    serial(),
    # Null for an event that names a `post_id` alone.
    Column("item_key", LargeBinary),
    Column("post_key", LargeBinary),
    Column("author_key", LargeBinary),
    Column("timestamp_ms", BigInteger, nullable=False),
    Column("key", LargeBinary, nullable=False),
    Column("value", LargeBinary, nullable=False),
    Column("taken_until", TIME, nullable=False, server_default=NOW),
    Column("created_at", TIME, nullable=False, server_default=NOW),
    Index("inbox_item_key_idx", "item_key"),
    Index("inbox_post_key_idx", "post_key"),
)

# Messages that are slow to judge, and are finished apart from the stream.
parked = Table(
    "parked",
    metadata,
    serial(),
    Column("item_key", LargeBinary, nullable=False),
    Column("author_key", LargeBinary),
    *_record_position(),
    Column("key", LargeBinary),
    Column("value", LargeBinary, nullable=False),
    Column("taken_until", TIME, nullable=False, server_default=NOW),
    Column("post_key", LargeBinary),
    Column("heavy_sha256", Text),
    # The pictures that have been fetched, whose addresses may expire while the message waits.
    Column("downloaded", ARRAY(LargeBinary)),
    Column("created_at", TIME, nullable=False, server_default=NOW),
    Index("parked_addresses", "id", postgresql_where=text("heavy_sha256 IS NULL")),
    Index("parked_heavy_sha256_idx", "heavy_sha256", "id"),
    Index("parked_item_key_idx", "item_key"),
)

# Messages that name a `post_id`, kept for a day for the posts that they may have overtaken.
early_events = Table(
    "early_events",
    metadata,
    serial(),
    Column("post_key", LargeBinary, nullable=False),
    Column("found_posts", Boolean, nullable=False),
    Column("is_delete", Boolean, nullable=False),
    Column("reporter", Text),
    *_record_position(),
    Column("digest", Text, nullable=False),
    Column("message", JSON, nullable=False),
    Column("created_at", TIME, nullable=False, server_default=NOW),
    Index("early_events_by_post", "post_key"),
    Index("early_events_by_age", "created_at"),
)

# Rejected messages, with their payloads.
dead_letters = Table(
    "dead_letters",
    metadata,
    serial(),
    Column("item_key", LargeBinary, nullable=False),
    Column("item_id", Text, nullable=False),
    *_record_position(),
    Column("key", LargeBinary),
    Column("value", LargeBinary),
    Column("error", JSON, nullable=False),
    Column("created_at", TIME, nullable=False, server_default=NOW),
    Index("dead_letters_created_at_idx", "created_at"),
    Index("dead_letters_item_key_idx", "item_key"),
)

# Kafka records that were committed with the change they announce, and are not yet published.
outbox = Table(
    "outbox",
    metadata,
    serial(),
    Column("topic", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("value", Text, nullable=False),
    Column("created_at", TIME, nullable=False, server_default=NOW),
)

# The verdicts that the relay has published, in order, for webhooks and platforms that poll.
feed = Table(
    "feed",
    metadata,
    serial(),
    Column("key", Text, nullable=False),
    Column("value", Text, nullable=False),
    Column("created_at", TIME, nullable=False, server_default=CLOCK),
    Index("feed_created_at_idx", "created_at"),
    Index("feed_key_idx", "key", postgresql_using="hash"),
)

# The webhooks' subscribers. `position` is the cursor in the feed, and `lease` names the worker that
# may deliver until `due_at`. Signing needs the secrets themselves, so no view shows this table.
webhooks = Table(
    "webhooks",
    metadata,
    serial(),
    Column("url", Text, nullable=False),
    Column("actions", ARRAY(Text), nullable=False),
    Column("secret", Text, nullable=False),
    Column("old_secret", Text),
    Column("old_secret_until", TIME),
    Column("position", BigInteger, nullable=False),
    Column("due_at", TIME, nullable=False, server_default=NOW),
    Column("lease", Text),
    Column("failures", Integer, nullable=False, server_default=text("0")),
    Column("last_failure", Text),
    Column("added_by", Text, nullable=False),
    Column("added_at", TIME, nullable=False, server_default=CLOCK),
)

# Each restore from a backup, with the revisions and the feed's positions that it has skipped.
restores = Table(
    "restores",
    metadata,
    Column("restored_at", TIME, nullable=False, server_default=NOW),
    Column("least_revision", Integer, nullable=False),
    Column("feed_end", BigInteger, nullable=False),
    Column("feed_start", BigInteger, nullable=False),
)
