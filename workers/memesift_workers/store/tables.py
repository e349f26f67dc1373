"""Today's tables, with their constraints and indexes.

The migrations create them, and a test holds the migrations to this file. The views, the functions
and the storage options are in `sql/`.
"""

from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import (
    REAL,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Computed,
    Date,
    DateTime,
    Double,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, TSVECTOR

metadata = MetaData()

_JSON = JSONB(none_as_null=True)
_TIME = DateTime(timezone=True)
_NOW, _CLOCK = text("now()"), text("clock_timestamp()")


def _serial() -> Column[int]:
    return Column("id", BigInteger, Identity(always=True), primary_key=True)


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
    Column("decided_at", _TIME, nullable=False),
    Column("first_seen_at", _TIME, nullable=False, server_default=_NOW),
    # An `OrderCursor`.
    Column("mark", _JSON),
    Column("text", Text),
    Column("analysis_id", BigInteger, ForeignKey("analyses.id")),
    Column("open_reports", ARRAY(Text), nullable=False),
    Column("created_time", _TIME),
    # As the message spelled it.
    Column("created_at", _JSON),
    Column("post_id", Text),
    Column("author", Text),
    Column("channel", Text),
    Column("meta", _JSON),
    Column("source", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("error", _JSON),
    Column("image_sha256", Text),
    Column("caption", Text),
    Column("unread_lines", Integer),
    Column("labels", _JSON),
    Column("risk", _JSON),
    Column("action", Text, nullable=False),
    Column("reasons", _JSON, nullable=False),
    # One of `copy_groups`, or of `text_groups` if the post has no picture.
    Column("copy_group", BigInteger),
    Column("family", BigInteger, ForeignKey("families.id")),
    Column("model_version", Text),
    Column("policy_version", Text),
    Column("edition", Integer, nullable=False, server_default=text("1")),
    Column("context", _JSON),
    Column("fired", _JSON),
    Column("banks", _JSON),
    Column("audit", Boolean, nullable=False, server_default=text("false")),
    Column("card", Text),
    Column("urgency", REAL, nullable=False, server_default=text("0")),
    # Outlives a delete, so that erasing the author finds the post.
    Column("author_key", LargeBinary),
    Column("held_removal", _JSON),
    # Like `author_key`, for the `post_id`.
    Column("post_key", LargeBinary),
    Column("link", Text),
    Column("images", _JSON),
    # A `PictureState` for each of `images`.
    Column("pictures", _JSON),
    Column("answered_reports", _JSON),
    Column("language", Text),
    Column("statement", _JSON),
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
    _serial(),
    Column("at", _TIME, nullable=False),
    Column("item_key", LargeBinary, nullable=False),
    Column("event", Text, nullable=False),
    Column("moderator", Text),
    Column("revision", Integer),
    *(Column(name, Text) for name in ("status", "action", "source", "category")),
    Column("reasons", ARRAY(Text)),
    Column("copy_group", BigInteger),
    Column("author_key", LargeBinary),
    Column("first_seen_at", _TIME),
    Column("created_time", _TIME),
    Column("emotion", Text),
    Column("risk", _JSON),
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
    _serial(),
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
    Column("received_at", _TIME, nullable=False, server_default=_CLOCK),
    Column("void", Boolean, nullable=False, server_default=text("false")),
    Column("answered_by", BigInteger, ForeignKey("rulings.id")),
    Column("reporter", Text),
    Column("meta", _JSON),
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
    _serial(),
    Column("decided_at", _TIME, nullable=False, server_default=_NOW),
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
    Column("labels", _JSON),
    Column("was_flagged", Boolean, nullable=False, server_default=text("true")),
    Column("about_words", Boolean, nullable=False, server_default=text("false")),
    Column("audit", Boolean, nullable=False, server_default=text("false")),
    Column("undone_at", _TIME),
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
    _serial(),
    Column("item_key", LargeBinary, nullable=False),
    Column("turn", BigInteger, nullable=False),
    Index("pending_by_turn", "turn", "id"),
    Index("pending_by_post", "item_key"),
)

# What the models made of one file, for one reader and one bundle.
analyses = Table(
    "analyses",
    metadata,
    _serial(),
    Column("image_sha256", Text, nullable=False),
    Column("reader", Text, nullable=False),
    Column("model_version", Text, nullable=False),
    Column("caption", Text, nullable=False),
    Column("unread_lines", Integer, nullable=False),
    Column("unread", Boolean, nullable=False),
    Column("partial", Boolean, nullable=False),
    Column("labels", _JSON, nullable=False),
    Column("risk", _JSON, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("picture_vector", HALFVEC(), nullable=False),
    Column("text_vector", HALFVEC(), nullable=False),
    Column("copy_group", BigInteger, ForeignKey("copy_groups.id")),
    Column("family", BigInteger, ForeignKey("families.id")),
    Column("created_at", _TIME, nullable=False, server_default=_NOW),
    Column("lines", _JSON),
    Column("margin", Text, nullable=False, server_default=text("''")),
    Column("margin_risk", _JSON, nullable=False, server_default=text("'{}'")),
    Column("hashes", ARRAY(LargeBinary), nullable=False, server_default=text("'{}'")),
    Column("template", Text),
    Column("template_vector", HALFVEC()),
    Column("base_version", Text),
    Column("base_scores", ARRAY(REAL)),
    Column("qr", _JSON, nullable=False, server_default=text("'[]'")),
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
    Column("created_at", _TIME, nullable=False, server_default=_NOW),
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
    _serial(),
    Column("family", BigInteger, ForeignKey("families.id"), nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("vector", HALFVEC(), nullable=False),
    Column("template", Text),
    Column("template_vector", HALFVEC()),
    Column("caption", Text),
    Column("lines", _JSON),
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
    _serial(),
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

# The queue: how many posts wait on each card, and who has claimed it.
cards = Table(
    "cards",
    metadata,
    Column("id", Text, primary_key=True),
    Column("waiting", BigInteger, nullable=False),
    Column("urgency", REAL, nullable=False),
    Column("rank", Double, Computed("urgency + 0.15 * log(greatest(waiting, 1))", persisted=True)),
    Column("claimed_by", Text),
    Column("claimed_until", _TIME),
    Column("waiting_since", _TIME, nullable=False, server_default=_NOW),
    Column("is_escalated", Boolean, nullable=False, server_default=text("false")),
    # The row of `post_history` by which the card was last escalated or handed back.
    Column("last_passed", BigInteger),
    Index("cards_escalated", "rank", postgresql_where=text("is_escalated")),
    Index("cards_claimed_by_idx", "claimed_by", postgresql_where=text("claimed_by IS NOT NULL")),
    Index("cards_rank_id_idx", text("rank DESC"), "id"),
)

# Each copy group's running counts. `growth` is as of `last_seen_at`.
group_counts = Table(
    "group_counts",
    metadata,
    Column("copy_group", BigInteger, primary_key=True, autoincrement=False),
    Column("size", BigInteger, nullable=False),
    Column("flagged", BigInteger, nullable=False),
    Column("first_seen_at", _TIME, nullable=False),
    Column("last_seen_at", _TIME, nullable=False),
    Column("growth", Double, nullable=False),
    Index("group_counts_last_seen_at_idx", "last_seen_at", postgresql_where=text("size > 1")),
    Index("group_counts_size_idx", "size"),
)

# Running counts for trends, by the hour. Of the `posts`, the `scored` could be read, and the
# `pictured` also have a picture. Each risk is a sum over one of those two.
tallies = Table(
    "tallies",
    metadata,
    Column("hour", _TIME, primary_key=True),
    Column("action", Text, primary_key=True),
    Column("emotion", Text, primary_key=True),
    Column("posts", BigInteger, nullable=False),
    Column("hate", Double, nullable=False),
    Column("abuse", Double, nullable=False),
    Column("harm", Double, nullable=False),
    Column("scored", BigInteger, nullable=False, server_default=text("0")),
    Column("pictured", BigInteger, nullable=False, server_default=text("0")),
)

# The words of each caption, text and author's name, with the count of the posts that share them.
# Newer entries have higher ids, and those that come from `search_backlog` have negative ones.
search_entries = Table(
    "search_entries",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("digest", LargeBinary, nullable=False),
    Column("kind", Text, nullable=False),
    Column("scanned", Boolean, nullable=False),
    Column("copy_group", BigInteger),
    Column("words", TSVECTOR, nullable=False),
    Column("posts", BigInteger, nullable=False),
    UniqueConstraint("digest"),
    *(
        Index(
            f"search_entries_by_{name}",
            "words",
            postgresql_using="gin",
            postgresql_with={"gin_pending_list_limit": 512},
            postgresql_where=text(kinds),
        )
        for name, kinds in (("words", "kind <> 'author'"), ("name", "kind = 'author'"))
    ),
    Index("search_entries_authors", "id", postgresql_where=text("kind = 'author'")),
    Index("search_entries_by_group", "copy_group", "id", postgresql_where=text("kind = 'caption'")),
)

# The posts of each of `search_entries`. `image` is the place in `images` of a caption's picture.
search_links = Table(
    "search_links",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("item_key", LargeBinary, primary_key=True),
    Column("image", Integer),
    Index("search_links_by_post", "item_key"),
)

# The posts that were stored before the search index and are not in it yet, newest first.
search_backlog = Table(
    "search_backlog",
    metadata,
    Column("place", BigInteger, primary_key=True, autoincrement=False),
    Column("item_key", LargeBinary, nullable=False),
)

# What has been used of each daily cap, on removals by a rule and on audits.
daily_counts = Table(
    "daily_counts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("count", BigInteger, nullable=False),
)

# Kafka records that were committed with the change they announce, and are not yet published.
outbox = Table(
    "outbox",
    metadata,
    _serial(),
    Column("topic", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("value", Text, nullable=False),
    Column("created_at", _TIME, nullable=False, server_default=_NOW),
)

# The verdicts that the relay has published, in order, for webhooks and platforms that poll.
feed = Table(
    "feed",
    metadata,
    _serial(),
    Column("key", Text, nullable=False),
    Column("value", Text, nullable=False),
    Column("created_at", _TIME, nullable=False, server_default=_CLOCK),
    Index("feed_created_at_idx", "created_at"),
    Index("feed_key_idx", "key", postgresql_using="hash"),
)

# The webhooks' subscribers. `position` is the cursor in the feed, and `lease` names the worker that
# may deliver until `due_at`. Signing needs the secrets themselves, so no view shows this table.
webhooks = Table(
    "webhooks",
    metadata,
    _serial(),
    Column("url", Text, nullable=False),
    Column("actions", ARRAY(Text), nullable=False),
    Column("secret", Text, nullable=False),
    Column("old_secret", Text),
    Column("old_secret_until", _TIME),
    Column("position", BigInteger, nullable=False),
    Column("due_at", _TIME, nullable=False, server_default=_NOW),
    Column("lease", Text),
    Column("failures", Integer, nullable=False, server_default=text("0")),
    Column("last_failure", Text),
    Column("added_by", Text, nullable=False),
    Column("added_at", _TIME, nullable=False, server_default=_CLOCK),
)

# Messages that came over HTTP, and wait for a worker. `key` is the message's id.
inbox = Table(
    "inbox",
    metadata,
    _serial(),
    # Null for an event that names a `post_id` alone.
    Column("item_key", LargeBinary),
    Column("post_key", LargeBinary),
    Column("author_key", LargeBinary),
    Column("timestamp_ms", BigInteger, nullable=False),
    Column("key", LargeBinary, nullable=False),
    Column("value", LargeBinary, nullable=False),
    Column("taken_until", _TIME, nullable=False, server_default=_NOW),
    Column("created_at", _TIME, nullable=False, server_default=_NOW),
    Index("inbox_item_key_idx", "item_key"),
    Index("inbox_post_key_idx", "post_key"),
)

# Each restore from a backup, with the revisions and the feed's positions that it has skipped.
restores = Table(
    "restores",
    metadata,
    Column("restored_at", _TIME, nullable=False, server_default=_NOW),
    Column("least_revision", Integer, nullable=False),
    Column("feed_end", BigInteger, nullable=False),
    Column("feed_start", BigInteger, nullable=False),
)

# Rejected messages, with their payloads.
dead_letters = Table(
    "dead_letters",
    metadata,
    _serial(),
    Column("item_key", LargeBinary, nullable=False),
    Column("item_id", Text, nullable=False),
    Column("topic", Text, nullable=False),
    Column("partition", Integer, nullable=False),
    Column("offset", BigInteger, nullable=False),
    Column("timestamp_ms", BigInteger, nullable=False),
    Column("key", LargeBinary),
    Column("value", LargeBinary),
    Column("error", _JSON, nullable=False),
    Column("created_at", _TIME, nullable=False, server_default=_NOW),
    UniqueConstraint("topic", "partition", "offset", "timestamp_ms"),
    Index("dead_letters_created_at_idx", "created_at"),
    Index("dead_letters_item_key_idx", "item_key"),
)

# Messages that are slow to judge, and are finished apart from the stream.
parked = Table(
    "parked",
    metadata,
    _serial(),
    Column("item_key", LargeBinary, nullable=False),
    Column("author_key", LargeBinary),
    Column("topic", Text, nullable=False),
    Column("partition", Integer, nullable=False),
    Column("offset", BigInteger, nullable=False),
    Column("timestamp_ms", BigInteger, nullable=False),
    Column("key", LargeBinary),
    Column("value", LargeBinary, nullable=False),
    Column("taken_until", _TIME, nullable=False, server_default=_NOW),
    Column("post_key", LargeBinary),
    Column("heavy_sha256", Text),
    # The pictures that have been fetched, whose addresses may expire while the message waits.
    Column("downloaded", ARRAY(LargeBinary)),
    Column("created_at", _TIME, nullable=False, server_default=_NOW),
    UniqueConstraint("topic", "partition", "offset", "timestamp_ms"),
    Index("parked_addresses", "id", postgresql_where=text("heavy_sha256 IS NULL")),
    Index("parked_heavy_sha256_idx", "heavy_sha256", "id"),
    Index("parked_item_key_idx", "item_key"),
)

# Messages that name a `post_id`, kept for a day for the posts that they may have overtaken.
early_events = Table(
    "early_events",
    metadata,
    _serial(),
    Column("post_key", LargeBinary, nullable=False),
    Column("found_posts", Boolean, nullable=False),
    Column("is_delete", Boolean, nullable=False),
    Column("reporter", Text),
    Column("topic", Text, nullable=False),
    Column("partition", Integer, nullable=False),
    Column("offset", BigInteger, nullable=False),
    Column("timestamp_ms", BigInteger, nullable=False),
    Column("digest", Text, nullable=False),
    Column("message", _JSON, nullable=False),
    Column("created_at", _TIME, nullable=False, server_default=_NOW),
    UniqueConstraint("topic", "partition", "offset", "timestamp_ms"),
    Index("early_events_by_post", "post_key"),
    Index("early_events_by_age", "created_at"),
)

# Named lists of PDQ hashes, each with the action that a match gets.
banks = Table(
    "banks",
    metadata,
    _serial(),
    Column("name", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("sealed", Boolean, nullable=False),
    Column("size", BigInteger, nullable=False, server_default=text("0")),
    Column("changed_at", _TIME, nullable=False, server_default=_CLOCK),
    Column("category", Text),
    UniqueConstraint("name"),
)

# The hashes in each bank.
bank_hashes = Table(
    "bank_hashes",
    metadata,
    Column("bank", BigInteger, ForeignKey("banks.id", ondelete="CASCADE"), primary_key=True),
    Column("hash", LargeBinary, primary_key=True),
    Column("added_at", _TIME, nullable=False),
    Column("note", Text),
)

# Named lists of words and phrases.
word_lists = Table(
    "word_lists",
    metadata,
    _serial(),
    Column("name", Text, nullable=False),
    Column("size", BigInteger, nullable=False, server_default=text("0")),
    Column("changed_at", _TIME, nullable=False, server_default=_CLOCK),
    UniqueConstraint("name"),
)

# The terms in each word list, as they are matched and as they were written.
list_terms = Table(
    "list_terms",
    metadata,
    Column("list", BigInteger, ForeignKey("word_lists.id", ondelete="CASCADE"), primary_key=True),
    Column("folded", Text(collation="C"), primary_key=True),
    Column("term", Text, nullable=False),
)

# Unfinished searches for the posts that a change to a word list reaches, each with its last key.
list_searches = Table(
    "list_searches",
    metadata,
    _serial(),
    Column("after", LargeBinary, nullable=False, server_default=text("''")),
)

# Every policy that has been applied. The newest that is not rolled back is live.
policies = Table(
    "policies",
    metadata,
    _serial(),
    Column("version", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("applied_by", Text, nullable=False),
    Column("applied_at", _TIME, nullable=False, server_default=_CLOCK),
    Column("rolled_back_at", _TIME),
    # The names of its own categories, for SQL's `decide`.
    Column("categories", ARRAY(Text), nullable=False, server_default=text("'{}'")),
)

# The same names for the starting policy, which is a file.
starting_categories = Table("starting_categories", metadata, Column("name", Text, primary_key=True))

# Every rescore, with the last post that it has judged. `interruption` says why it ended early.
rescores = Table(
    "rescores",
    metadata,
    _serial(),
    Column("started_by", Text, nullable=False),
    Column("started_at", _TIME, nullable=False, server_default=_CLOCK),
    *(Column(name, _TIME, nullable=False) for name in ("since", "until", "after_time")),
    Column("after_key", LargeBinary, nullable=False, server_default=text("''")),
    Column("total", BigInteger),
    *(
        Column(name, BigInteger, nullable=False, server_default=text("0"))
        for name in ("seen", "changed", "kept_scores")
    ),
    Column("ended_at", _TIME),
    Column("interruption", Text),
    Index(
        "rescores_one_at_a_time",
        text("(true)"),
        unique=True,
        postgresql_where=text("ended_at IS NULL"),
    ),
)

# The manifests of retrained and imported bundles.
bundles = Table(
    "bundles",
    metadata,
    Column("version", Text, primary_key=True),
    Column("manifest", Text, nullable=False),
    Column("added_at", _TIME, nullable=False, server_default=_CLOCK),
)

# The bundles' files. One that several bundles share is stored once.
bundle_files = Table(
    "bundle_files",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# Every change of bundle. The newest that is not rolled back is live.
promotions = Table(
    "promotions",
    metadata,
    _serial(),
    Column("version", Text, ForeignKey("bundles.version"), nullable=False),
    Column("alone", Boolean, nullable=False),
    Column("promoted_by", Text, nullable=False),
    Column("promoted_at", _TIME, nullable=False, server_default=_CLOCK),
    Column("rolled_back_at", _TIME),
)

# Every run of the trainer, with its outcome and its report.
retrainings = Table(
    "retrainings",
    metadata,
    _serial(),
    Column("started_at", _TIME, nullable=False, server_default=_CLOCK),
    Column("last_ruling", BigInteger, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("summary", Text, nullable=False),
    Column("version", Text),
    Column("report", Text),
)

# Who changed the policy, a bank, a list, a user, a webhook or the models, by a page or a command.
changes = Table(
    "changes",
    metadata,
    _serial(),
    Column("at", _TIME, nullable=False, server_default=_CLOCK),
    Column("who", Text, nullable=False),
    Column("area", Text, nullable=False),
    Column("summary", Text, nullable=False),
)

# The console's users.
users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("password_hash", Text),
    Column("created_at", _TIME, nullable=False, server_default=_CLOCK),
)

# The SHA-256 of each session, API token and one-time link.
tokens = Table(
    "tokens",
    metadata,
    _serial(),
    Column("sha256", LargeBinary, nullable=False),
    Column("name", Text, ForeignKey("users.name", ondelete="CASCADE"), nullable=False),
    Column("kind", Text, nullable=False),
    Column("created_at", _TIME, nullable=False, server_default=_CLOCK),
    Column("expires_at", _TIME),
    Column("label", Text, nullable=False, server_default=""),
    UniqueConstraint("sha256"),
)

# The recent attempts to log in under a name, whether or not a user has it.
login_attempts = Table(
    "login_attempts",
    metadata,
    Column("name_sha256", LargeBinary, primary_key=True),
    Column("attempts", Integer, nullable=False),
    Column("since", _TIME, nullable=False),
)

# The keys of the forms that have taken effect, for a day.
sent_forms = Table(
    "sent_forms",
    metadata,
    Column("key", Text, primary_key=True),
    Column("sent_at", _TIME, nullable=False, server_default=_NOW),
)

# The retrain that is under way, or without a step, that an admin has asked for.
retrain_progress = Table(
    "retrain_progress",
    metadata,
    Column("only_row", Boolean, primary_key=True, server_default=text("true")),
    Column("since", _TIME, nullable=False, server_default=_NOW),
    Column("step", Text),
    CheckConstraint("only_row"),
)
