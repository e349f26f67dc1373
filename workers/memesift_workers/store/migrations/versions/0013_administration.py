"""Keep login attempts, sent forms, a retrain's progress and the labels of tokens."""

from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE tokens ADD label text NOT NULL DEFAULT '';
        CREATE TABLE login_attempts (
            name_sha256 bytea PRIMARY KEY,
            attempts integer NOT NULL,
            since timestamptz NOT NULL
        );
        CREATE TABLE sent_forms (
            key text PRIMARY KEY,
            sent_at timestamptz NOT NULL DEFAULT now()
        );
        CREATE TABLE retrain_progress (
            only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
            since timestamptz NOT NULL DEFAULT now(),
            step text
        )""")
