"""The tables that the code builds statements for. The migrations create these and the rest."""

from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import (
    REAL,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

metadata = MetaData()
_JSON = JSONB(none_as_null=True)
_TIME = DateTime(timezone=True)


def _serial() -> Column[int]:
    return Column("id", BigInteger, primary_key=True)


families = Table(
    "families",
    metadata,
    _serial(),
    Column("template", Text),
    Column("vector", HALFVEC()),
)

copy_groups = Table(
    "copy_groups",
    metadata,
    _serial(),
    Column("family", BigInteger),
    *(Column(name, Text) for name in ("image_sha256", "caption", "fingerprint", "template")),
    Column("lines", _JSON),
    Column("unread", Boolean),
    Column("vector", HALFVEC()),
    Column("template_vector", HALFVEC()),
)

group_keys = Table(
    "group_keys", metadata, Column("key", BigInteger), Column("copy_group", BigInteger)
)

variants = Table(
    "variants", metadata, Column("original", BigInteger), Column("variant", BigInteger)
)

analyses = Table(
    "analyses",
    metadata,
    _serial(),
    Column("image_sha256", Text),
    Column("reader", Text),
    Column("model_version", Text),
    Column("caption", Text),
    Column("unread_lines", Integer),
    Column("unread", Boolean),
    Column("partial", Boolean),
    Column("labels", _JSON),
    Column("risk", _JSON),
    Column("fingerprint", Text),
    Column("picture_vector", HALFVEC()),
    Column("text_vector", HALFVEC()),
    Column("copy_group", BigInteger),
    Column("family", BigInteger),
    Column("lines", _JSON),
    Column("margin", Text),
    Column("margin_risk", _JSON),
    Column("hashes", ARRAY(LargeBinary)),
    Column("template", Text),
    Column("template_vector", HALFVEC()),
    Column("base_version", Text),
    Column("base_scores", ARRAY(REAL)),
)

items = Table(
    "items",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    Column("origin", Text),
    Column("id", Text),
    Column("revision", Integer),
    Column("decided_at", _TIME),
    Column("mark", _JSON),
    Column("text", Text),
    Column("analysis_id", BigInteger),
    Column("open_reports", ARRAY(Text)),
    Column("created_time", _TIME),
    Column("first_seen_at", _TIME),
    Column("edition", Integer),
    *(Column(name, _JSON) for name in ("context", "fired", "banks")),
    Column("audit", Boolean),
    Column("card", Text),
    Column("author_key", LargeBinary),
    Column("urgency", REAL),
    # From here on, the fields of a `Finding`.
    *(Column(name, Text) for name in ("post_id", "author", "channel", "source", "status")),
    *(Column(name, Text) for name in ("image_sha256", "caption", "action")),
    *(Column(name, Text) for name in ("model_version", "policy_version")),
    *(Column(name, _JSON) for name in ("created_at", "meta", "error", "labels", "risk", "reasons")),
    *(Column(name, BigInteger) for name in ("copy_group", "family")),
    Column("unread_lines", Integer),
)

reports = Table(
    "reports",
    metadata,
    _serial(),
    Column("item_key", LargeBinary),
    Column("digest", Text),
    Column("timestamp_ms", BigInteger),
    Column("kind", Text),
    Column("reason", Text),
    Column("received_at", _TIME),
    Column("void", Boolean),
)

dead_letters = Table(
    "dead_letters",
    metadata,
    _serial(),
    Column("item_key", LargeBinary),
    Column("item_id", Text),
    Column("topic", Text),
    Column("partition", Integer),
    Column("offset", BigInteger),
    Column("timestamp_ms", BigInteger),
    Column("key", LargeBinary),
    Column("value", LargeBinary),
    Column("error", _JSON),
)

outbox = Table(
    "outbox",
    metadata,
    _serial(),
    Column("topic", Text),
    Column("key", Text),
    Column("value", Text),
    Column("created_at", _TIME),
)
