"""The tables of analysed pictures and of their groups."""

from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import (
    REAL,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    PrimaryKeyConstraint,
    Table,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY

from memesift_workers.store.tables.columns import JSON, NOW, TIME, metadata, serial

# What the models made of one file, for one reader and one bundle.
analyses = Table(
    "analyses",
    metadata,
    serial(),
    Column("image_sha256", Text, nullable=False),
    Column("reader", Text, nullable=False),
    Column("model_version", Text, nullable=False),
    Column("caption", Text, nullable=False),
    Column("unread_lines", Integer, nullable=False),
    Column("unread", Boolean, nullable=False),
    Column("partial", Boolean, nullable=False),
    Column("labels", JSON, nullable=False),
    Column("risk", JSON, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("picture_vector", HALFVEC(), nullable=False),
    Column("text_vector", HALFVEC(), nullable=False),
    Column("copy_group", BigInteger, ForeignKey("copy_groups.id")),
    Column("family", BigInteger, ForeignKey("families.id")),
    Column("created_at", TIME, nullable=False, server_default=NOW),
    Column("lines", JSON),
    Column("margin", Text, nullable=False, server_default=text("''")),
    Column("margin_risk", JSON, nullable=False, server_default=text("'{}'")),
    Column("hashes", ARRAY(LargeBinary), nullable=False, server_default=text("'{}'")),
    Column("template", Text),
    Column("template_vector", HALFVEC()),
    Column("base_version", Text),
    Column("base_scores", ARRAY(REAL)),
    Column("qr", JSON, nullable=False, server_default=text("'[]'")),
    UniqueConstraint("image_sha256", "reader", "model_version"),
    Index("analyses_copy_group_id_idx", "copy_group", "id"),
    Index("analyses_family_idx", "family"),
)

# Small JPEGs for moderators, by the SHA-256 of the file.
previews = Table(
    "previews",
    metadata,
    Column("image_sha256", Text, primary_key=True),
    Column("jpeg", LargeBinary, nullable=False),
    Column("created_at", TIME, nullable=False, server_default=NOW),
    Index("previews_created_at_idx", "created_at"),
)

# Analyses and text groups that a post has let go of. Each is deleted unless it is still needed.
released = Table(
    "released",
    metadata,
    Column("analysis_id", BigInteger),
    Column("text_group", BigInteger),
)

# Each copy group, as its first member: a new meme is compared with that member alone.
copy_groups = Table(
    "copy_groups",
    metadata,
    serial(),
    Column("family", BigInteger, ForeignKey("families.id"), nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("vector", HALFVEC(), nullable=False),
    Column("template", Text),
    Column("template_vector", HALFVEC()),
    Column("caption", Text),
    Column("lines", JSON),
    Column("unread", Boolean, nullable=False, server_default=text("false")),
    Column("image_sha256", Text),
    Index("copy_groups_family_id_idx", "family", "id"),
)

# The copy groups of posts that have no picture. They take their ids from `copy_groups`' sequence.
text_groups = Table(
    "text_groups",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("wave_key", LargeBinary, nullable=False),
    UniqueConstraint("wave_key"),
)

# Hashed runs of each group's caption, by which its copies find it.
group_keys = Table(
    "group_keys",
    metadata,
    Column("key", BigInteger, nullable=False),
    Column("copy_group", BigInteger, nullable=False),
    Index("group_keys_by_key", "key", "copy_group"),
)

# Links from a copy group to the groups that add words to it.
variants = Table(
    "variants",
    metadata,
    Column("original", BigInteger, ForeignKey("copy_groups.id")),
    Column("variant", BigInteger, ForeignKey("copy_groups.id")),
    PrimaryKeyConstraint("variant", "original"),
    Index("variants_original_idx", "original"),
)

# Each template, as the template vector of its first group.
families = Table(
    "families",
    metadata,
    serial(),
    Column("template", Text),
    Column("vector", HALFVEC(256)),
    Index("families_near", text("vector halfvec_ip_ops"), postgresql_using="hnsw"),
)

# The copy groups that keep no previews, each with the name of a sealed bank that matches in it.
sealed_groups = Table(
    "sealed_groups",
    metadata,
    Column(
        "copy_group", BigInteger, ForeignKey("copy_groups.id", ondelete="CASCADE"), primary_key=True
    ),
    Column("bank", Text, primary_key=True),
)

# Analyses whose margins were found by an earlier rule, and whose groups have yet to be checked.
regrouping = Table(
    "regrouping", metadata, Column("analysis_id", BigInteger, primary_key=True, autoincrement=False)
)
