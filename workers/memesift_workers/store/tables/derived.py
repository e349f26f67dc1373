"""The running counts and the search index, which are written with the posts."""

from sqlalchemy import (
    REAL,
    BigInteger,
    Boolean,
    Column,
    Computed,
    Date,
    Double,
    Identity,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.dialects.postgresql import TSVECTOR

from memesift_workers.store.tables.columns import NOW, TIME, metadata

# The queue: how many posts wait on each card, and who has claimed it.
cards = Table(
    "cards",
    metadata,
    Column("id", Text, primary_key=True),
    Column("waiting", BigInteger, nullable=False),
    Column("urgency", REAL, nullable=False),
    Column("rank", Double, Computed("urgency + 0.15 * log(greatest(waiting, 1))", persisted=True)),
    Column("claimed_by", Text),
    Column("claimed_until", TIME),
    Column("waiting_since", TIME, nullable=False, server_default=NOW),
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
    Column("first_seen_at", TIME, nullable=False),
    Column("last_seen_at", TIME, nullable=False),
    Column("growth", Double, nullable=False),
    Index("group_counts_last_seen_at_idx", "last_seen_at", postgresql_where=text("size > 1")),
    Index("group_counts_size_idx", "size"),
)

# Running counts for trends, by the hour. Of the `posts`, the `scored` could be read, and the
# `pictured` also have a picture. Each risk is a sum over one of those two.
tallies = Table(
    "tallies",
    metadata,
    Column("hour", TIME, primary_key=True),
    Column("action", Text, primary_key=True),
    Column("emotion", Text, primary_key=True),
    Column("posts", BigInteger, nullable=False),
    Column("hate", Double, nullable=False),
    Column("abuse", Double, nullable=False),
    Column("harm", Double, nullable=False),
    Column("scored", BigInteger, nullable=False, server_default=text("0")),
    Column("pictured", BigInteger, nullable=False, server_default=text("0")),
)

# What has been used of each daily cap, on removals by a rule and on audits.
daily_counts = Table(
    "daily_counts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("count", BigInteger, nullable=False),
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
