"""The tables of the console's users, and of what they change."""

from sqlalchemy import (
    Column,
    ForeignKey,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)

from memesift_workers.store.tables.columns import CLOCK, NOW, TIME, metadata, serial

# The console's users.
users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("password_hash", Text),
    Column("created_at", TIME, nullable=False, server_default=CLOCK),
)

# The SHA-256 of each session, API token and one-time link.
tokens = Table(
    "tokens",
    metadata,
    serial(),
    Column("sha256", LargeBinary, nullable=False),
    Column("name", Text, ForeignKey("users.name", ondelete="CASCADE"), nullable=False),
    Column("kind", Text, nullable=False),
    Column("created_at", TIME, nullable=False, server_default=CLOCK),
    Column("expires_at", TIME),
    Column("label", Text, nullable=False, server_default=""),
    UniqueConstraint("sha256"),
)

# The recent attempts to log in under a name, whether or not a user has it.
login_attempts = Table(
    "login_attempts",
    metadata,
    Column("name_sha256", LargeBinary, primary_key=True),
    Column("attempts", Integer, nullable=False),
    Column("since", TIME, nullable=False),
)

# The keys of the forms that have taken effect, for a day.
sent_forms = Table(
    "sent_forms",
    metadata,
    Column("key", Text, primary_key=True),
    Column("sent_at", TIME, nullable=False, server_default=NOW),
)

# Who changed the policy, a bank, a list, a user, a webhook or the models, by a page or a command.
changes = Table(
    "changes",
    metadata,
    serial(),
    Column("at", TIME, nullable=False, server_default=CLOCK),
    Column("who", Text, nullable=False),
    Column("area", Text, nullable=False),
    Column("summary", Text, nullable=False),
)
