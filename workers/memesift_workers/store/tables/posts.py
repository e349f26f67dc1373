"""The tables of posts, their history, their reports and the decisions on them."""

from sqlalchemy import (
    REAL,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY

from memesift_workers.store.tables.columns import CLOCK, JSON, NOW, TIME, metadata, serial

# One row for each id: the post's content and its verdict. An erased or pruned post leaves only a
# marker, with its key, revision and order cursor.
items = Table(
    "items",
    metadata,
    # The SHA-256 of origin and id.
    Column("key", LargeBinary, primary_key=True),
    Column("origin", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("decided_at", TIME, nullable=False),
    Column("first_seen_at", TIME, nullable=False, server_default=NOW),
    # An `OrderCursor`.
    Column("mark", JSON),
    Column("text", Text),
    Column("analysis_id", BigInteger, ForeignKey("analyses.id")),
    Column("open_reports", ARRAY(Text), nullable=False),
    Column("created_time", TIME),
    # As the message spelled it.
    Column("created_at", JSON),
    Column("post_id", Text),
    Column("author", Text),
    Column("channel", Text),
    Column("meta", JSON),
    Column("source", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("error", JSON),
    Column("image_sha256", Text),
    Column("caption", Text),
    Column("unread_lines", Integer),
    Column("labels", JSON),
    Column("risk", JSON),
    Column("action", Text, nullable=False),
    Column("reasons", JSON, nullable=False),
    # One of `copy_groups`, or of `text_groups` if the post has no picture.
    Column("copy_group", BigInteger),
    Column("family", BigInteger, ForeignKey("families.id")),
    Column("model_version", Text),
    Column("policy_version", Text),
    Column("edition", Integer, nullable=False, server_default=text("1")),
    Column("context", JSON),
    Column("fired", JSON),
    Column("banks", JSON),
    Column("audit", Boolean, nullable=False, server_default=text("false")),
    Column("card", Text),
    Column("urgency", REAL, nullable=False, server_default=text("0")),
    # Outlives a delete, so that erasing the author finds the post.
    Column("author_key", LargeBinary),
    Column("held_removal", JSON),
    # Like `author_key`, for the `post_id`.
    Column("post_key", LargeBinary),
    Column("link", Text),
    Column("images", JSON),
    # A `PictureState` for each of `images`.
    Column("pictures", JSON),
    Column("answered_reports", JSON),
    Column("language", Text),
    Column("statement", JSON),
    CheckConstraint("origin IN ('stream', 'scan', 'erased', 'pruned')"),
    Index("items_analysis_id_idx", "analysis_id"),
    Index(
        "items_by_author",
        "author_key",
        "first_seen_at",
        "key",
        postgresql_where=text("author_key IS NOT NULL"),
    ),
    Index(
        "items_waiting_by_language", "language", "card", postgresql_where=text("card IS NOT NULL")
    ),
    Index("items_by_age", "first_seen_at", postgresql_where=text("origin IN ('stream', 'scan')")),
    Index("items_card_urgency_idx", "card", "urgency", postgresql_where=text("card IS NOT NULL")),
    Index("items_channel_card_idx", "channel", "card", postgresql_where=text("card IS NOT NULL")),
    Index("items_copy_group_channel_idx", "copy_group", "channel"),
    Index("items_decided_at_idx", "decided_at"),
    Index(
        "items_expr_card_idx",
        text("(labels->'emotion'->>'label')"),
        "card",
        postgresql_where=text("card IS NOT NULL"),
    ),
    Index("items_family_idx", "family"),
    Index("items_first_seen_at_idx1", "first_seen_at", postgresql_where=text("audit")),
    Index("items_flagged", "decided_at", postgresql_where=text("action <> 'allow'")),
    Index("items_id_idx", "id", postgresql_using="hash"),
    Index("items_image_sha256_idx", "image_sha256", postgresql_where=text("card IS NOT NULL")),
    Index("items_post_id_idx", "post_id", postgresql_where=text("post_id IS NOT NULL")),
    Index(
        "items_reasons_idx",
        text("reasons jsonb_path_ops"),
        postgresql_using="gin",
        postgresql_where=text("card IS NOT NULL"),
    ),
    Index("items_scanned", "first_seen_at", postgresql_where=text("origin = 'scan'")),
    Index("items_by_post_key", "post_key", postgresql_where=text("post_key IS NOT NULL")),
    Index(
        "items_held",
        text("held_removal jsonb_path_ops"),
        postgresql_using="gin",
        postgresql_where=text("held_removal IS NOT NULL"),
    ),
    Index("items_reported", "card", postgresql_where=text("open_reports <> '{}'")),
)

# The pictures of posts that have `images`, by which an analysis or a group finds those posts.
post_pictures = Table(
    "post_pictures",
    metadata,
    Column("item_key", LargeBinary, ForeignKey("items.key", ondelete="CASCADE"), primary_key=True),
    Column("image", Integer, primary_key=True),
    Column("analysis_id", BigInteger, ForeignKey("analyses.id"), nullable=False),
    Column("copy_group", BigInteger),
    Column("image_sha256", Text, nullable=False),
    Index("post_pictures_by_analysis", "analysis_id"),
    Index("post_pictures_by_group", "copy_group"),
    Index("post_pictures_by_file", "image_sha256"),
)

# Every revision of every post, every split and every escalation.
# `caption` and `text` are set in the first revision of each edition, until the post is deleted.
post_history = Table(
    "post_history",
    metadata,
    serial(),
    Column("at", TIME, nullable=False),
    Column("item_key", LargeBinary, nullable=False),
    Column("event", Text, nullable=False),
    Column("moderator", Text),
    Column("revision", Integer),
    *(Column(name, Text) for name in ("status", "action", "source", "category")),
    Column("reasons", ARRAY(Text)),
    Column("copy_group", BigInteger),
    Column("author_key", LargeBinary),
    Column("first_seen_at", TIME),
    Column("created_time", TIME),
    Column("emotion", Text),
    Column("risk", JSON),
    Column("caption", Text),
    Column("text", Text),
    Column("note", Text),
    Column("text_only", Boolean, nullable=False, server_default=text("false")),
    # "removed" or "restored", if this revision did that to the post.
    Column("change", Text),
    Index(
        "post_history_changes",
        "at",
        postgresql_include=["change", "source", "category", "first_seen_at"],
        postgresql_where=text("change IS NOT NULL"),
    ),
    Index("post_history_by_post", "item_key", "id"),
    Index("post_history_by_age", "first_seen_at"),
    Index("post_history_strikes", "author_key", postgresql_where=text("action = 'remove'")),
)

# Users' reports and appeals. Those of a deleted post are void, and keep no words.
post_reports = Table(
    "post_reports",
    metadata,
    serial(),
    Column(
        "item_key",
        LargeBinary,
        ForeignKey("items.key", deferrable=True, initially="DEFERRED"),
        nullable=False,
    ),
    Column("digest", Text, nullable=False),
    Column("timestamp_ms", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("reason", Text),
    Column("received_at", TIME, nullable=False, server_default=CLOCK),
    Column("void", Boolean, nullable=False, server_default=text("false")),
    Column("answered_by", BigInteger, ForeignKey("rulings.id")),
    Column("reporter", Text),
    Column("meta", JSON),
    # The decision whose outcome has been published.
    Column("announced", BigInteger),
    UniqueConstraint("item_key", "digest", "timestamp_ms"),
    Index("post_reports_by_age", "received_at"),
    Index("post_reports_by_reporter", "reporter", postgresql_where=text("reporter IS NOT NULL")),
    Index(
        "post_reports_by_answer", "answered_by", postgresql_where=text("answered_by IS NOT NULL")
    ),
)

# Moderators' decisions. The `decisions` view shows them.
rulings = Table(
    "rulings",
    metadata,
    serial(),
    Column("decided_at", TIME, nullable=False, server_default=NOW),
    Column("moderator", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("item_key", LargeBinary, ForeignKey("items.key")),
    Column("copy_group", BigInteger),
    Column("note", Text),
    Column("scope", Text, nullable=False, server_default=text("'post'")),
    Column("channel", Text),
    Column("category", Text),
    Column("edition", Integer, nullable=False, server_default=text("1")),
    Column("analysis_id", BigInteger, ForeignKey("analyses.id")),
    Column("labels", JSON),
    Column("was_flagged", Boolean, nullable=False, server_default=text("true")),
    Column("about_words", Boolean, nullable=False, server_default=text("false")),
    Column("audit", Boolean, nullable=False, server_default=text("false")),
    Column("undone_at", TIME),
    Column("undone_by", Text),
    Column("shown_rules", ARRAY(Text), nullable=False, server_default=text("'{}'")),
    Column("shown_banks", ARRAY(Text), nullable=False, server_default=text("'{}'")),
    Column("overrides_banks", Boolean, nullable=False, server_default=text("false")),
    Column("refused_appeal", Boolean, nullable=False, server_default=text("false")),
    # What the moderator saw, by which a decision that is sent twice is known.
    Column("token", Text),
    # The name that the decisions on one selection share, so that they are undone together.
    Column("selection", Text),
    # Which of the post's `images` was named.
    Column("image", Integer),
    Column("answers_report", Boolean, nullable=False, server_default=text("false")),
    Index("rulings_by_moderator", "moderator", "id"),
    Index("rulings_by_selection", "selection", postgresql_where=text("selection IS NOT NULL")),
    Index("rulings_analysis_id_idx", "analysis_id"),
    Index("rulings_copy_group_idx", "copy_group"),
    Index("rulings_by_any_case", text("lower(moderator)"), "id"),
    Index("rulings_audits", "decided_at", postgresql_where=text("audit")),
    Index("rulings_decided_at_idx", "decided_at"),
    Index("rulings_item_key_idx", "item_key"),
)

# Posts that wait to be reevaluated after a decision, a split, or a change to a bank or a list.
pending = Table(
    "pending",
    metadata,
    serial(),
    Column("item_key", LargeBinary, nullable=False),
    Column("turn", BigInteger, nullable=False),
    Index("pending_by_turn", "turn", "id"),
    Index("pending_by_post", "item_key"),
)
