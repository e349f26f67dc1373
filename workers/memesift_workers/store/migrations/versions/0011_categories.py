"""Keep the team's own categories, statements of reasons, and the progress of rescores."""

from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE items ADD statement jsonb;
        ALTER TABLE banks ADD category text;
        ALTER TABLE policies ADD categories text[] NOT NULL DEFAULT '{}';
        CREATE TABLE starting_categories (name text PRIMARY KEY);

        ALTER TABLE rulings ADD answers_report boolean NOT NULL DEFAULT false;
        UPDATE rulings SET answers_report = true
        WHERE id IN (SELECT answered_by FROM post_reports WHERE kind = 'report');

        UPDATE post_history SET category = 'other' WHERE action = 'remove' AND category IS NULL;

        CREATE TABLE rescores (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            started_by text NOT NULL,
            started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
            since timestamptz NOT NULL,
            until timestamptz NOT NULL,
            after_time timestamptz NOT NULL,
            after_key bytea NOT NULL DEFAULT '',
            total bigint,
            seen bigint NOT NULL DEFAULT 0,
            changed bigint NOT NULL DEFAULT 0,
            kept_scores bigint NOT NULL DEFAULT 0,
            ended_at timestamptz,
            interruption text
        );
        CREATE UNIQUE INDEX rescores_one_at_a_time ON rescores ((true)) WHERE ended_at IS NULL""")
