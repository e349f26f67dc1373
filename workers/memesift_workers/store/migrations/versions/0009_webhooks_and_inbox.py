"""Add the webhooks' subscribers, and the inbox for messages that come over HTTP."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE webhooks (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            url text NOT NULL,
            actions text[] NOT NULL,
            secret text NOT NULL,
            old_secret text,
            old_secret_until timestamptz,
            position bigint NOT NULL,
            due_at timestamptz NOT NULL DEFAULT now(),
            lease text,
            failures integer NOT NULL DEFAULT 0,
            last_failure text,
            added_by text NOT NULL,
            added_at timestamptz NOT NULL DEFAULT clock_timestamp()
        );
        CREATE TABLE inbox (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            item_key bytea,
            post_key bytea,
            author_key bytea,
            timestamp_ms bigint NOT NULL,
            key bytea NOT NULL,
            value bytea NOT NULL,
            taken_until timestamptz NOT NULL DEFAULT now(),
            created_at timestamptz NOT NULL DEFAULT now()
        );
        CREATE INDEX inbox_item_key_idx ON inbox (item_key);
        CREATE INDEX inbox_post_key_idx ON inbox (post_key)""")
