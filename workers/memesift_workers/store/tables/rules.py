"""The tables of what posts are judged by: banks, word lists, policies and bundles."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY

from memesift_workers.store.tables.columns import CLOCK, NOW, TIME, metadata, serial

# Named lists of PDQ hashes, each with the action that a match gets.
banks = Table(
    "banks",
    metadata,
    serial(),
    Column("name", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("sealed", Boolean, nullable=False),
    Column("size", BigInteger, nullable=False, server_default=text("0")),
    Column("changed_at", TIME, nullable=False, server_default=CLOCK),
    Column("category", Text),
    UniqueConstraint("name"),
)

# The hashes in each bank.
bank_hashes = Table(
    "bank_hashes",
    metadata,
    Column("bank", BigInteger, ForeignKey("banks.id", ondelete="CASCADE"), primary_key=True),
    Column("hash", LargeBinary, primary_key=True),
    Column("added_at", TIME, nullable=False),
    Column("note", Text),
)

# Named lists of words and phrases.
word_lists = Table(
    "word_lists",
    metadata,
    serial(),
    Column("name", Text, nullable=False),
    Column("size", BigInteger, nullable=False, server_default=text("0")),
    Column("changed_at", TIME, nullable=False, server_default=CLOCK),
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
    serial(),
    Column("after", LargeBinary, nullable=False, server_default=text("''")),
)

# Every policy that has been applied. The newest that is not rolled back is live.
policies = Table(
    "policies",
    metadata,
    serial(),
    Column("version", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("applied_by", Text, nullable=False),
    Column("applied_at", TIME, nullable=False, server_default=CLOCK),
    Column("rolled_back_at", TIME),
    # The names of its own categories, for SQL's `decide`.
    Column("categories", ARRAY(Text), nullable=False, server_default=text("'{}'")),
)

# The same names for the starting policy, which is a file.
starting_categories = Table("starting_categories", metadata, Column("name", Text, primary_key=True))

# Every rescore, with the last post that it has judged. `interruption` says why it ended early.
rescores = Table(
    "rescores",
    metadata,
    serial(),
    Column("started_by", Text, nullable=False),
    Column("started_at", TIME, nullable=False, server_default=CLOCK),
    *(Column(name, TIME, nullable=False) for name in ("since", "until", "after_time")),
    Column("after_key", LargeBinary, nullable=False, server_default=text("''")),
    Column("total", BigInteger),
    *(
        Column(name, BigInteger, nullable=False, server_default=text("0"))
        for name in ("seen", "changed", "kept_scores")
    ),
    Column("ended_at", TIME),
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
    Column("added_at", TIME, nullable=False, server_default=CLOCK),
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
    serial(),
    Column("version", Text, ForeignKey("bundles.version"), nullable=False),
    Column("alone", Boolean, nullable=False),
    Column("promoted_by", Text, nullable=False),
    Column("promoted_at", TIME, nullable=False, server_default=CLOCK),
    Column("rolled_back_at", TIME),
)

# Every run of the trainer, with its outcome and its report.
retrainings = Table(
    "retrainings",
    metadata,
    serial(),
    Column("started_at", TIME, nullable=False, server_default=CLOCK),
    Column("last_ruling", BigInteger, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("summary", Text, nullable=False),
    Column("version", Text),
    Column("report", Text),
)

# The retrain that is under way, or without a step, that an admin has asked for.
retrain_progress = Table(
    "retrain_progress",
    metadata,
    Column("only_row", Boolean, primary_key=True, server_default=text("true")),
    Column("since", TIME, nullable=False, server_default=NOW),
    Column("step", Text),
    CheckConstraint("only_row"),
)
