"""Record who changes what, and let a moderator escalate a card."""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE changes (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            at timestamptz NOT NULL DEFAULT clock_timestamp(),
            who text NOT NULL,
            area text NOT NULL,
            summary text NOT NULL
        )""")
