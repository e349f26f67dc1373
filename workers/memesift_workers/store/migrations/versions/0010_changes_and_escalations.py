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
        );

        ALTER TABLE post_history ADD note text;
        ALTER TABLE cards ADD waiting_since timestamptz NOT NULL DEFAULT now(),
            ADD is_escalated boolean NOT NULL DEFAULT false, ADD last_passed bigint;
        UPDATE cards SET waiting_since = coalesce(
            (SELECT min(decided_at) FROM items WHERE card = cards.id), now()
        );
        CREATE INDEX cards_escalated ON cards (rank) WHERE is_escalated;

        DROP INDEX items_author_key_idx;
        CREATE INDEX items_by_author ON items (author_key, first_seen_at, key)
            WHERE author_key IS NOT NULL;
        CREATE INDEX items_waiting_by_language ON items (language, card) WHERE card IS NOT NULL""")
