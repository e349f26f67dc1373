"""Keep word lists, each post's language, and what a picture's QR codes say."""

from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE items ADD language text;
        ALTER TABLE analyses ADD qr jsonb NOT NULL DEFAULT '[]';

        CREATE TABLE word_lists (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            name text NOT NULL UNIQUE,
            size bigint NOT NULL DEFAULT 0,
            changed_at timestamptz NOT NULL DEFAULT clock_timestamp()
        );
        CREATE TABLE list_terms (
            list bigint NOT NULL REFERENCES word_lists ON DELETE CASCADE,
            folded text COLLATE "C" NOT NULL,
            term text NOT NULL,
            PRIMARY KEY (list, folded)
        );
        CREATE TABLE list_searches (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            after bytea NOT NULL DEFAULT ''
        )""")
