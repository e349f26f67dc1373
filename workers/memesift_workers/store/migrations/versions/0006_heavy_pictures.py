"""Let `parked` hold heavy pictures, and say how long each message has waited."""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE parked
            ADD COLUMN heavy_sha256 text,
            ADD COLUMN downloaded bytea,
            ADD COLUMN created_at timestamptz NOT NULL DEFAULT now();
        CREATE INDEX parked_addresses ON parked (id) WHERE heavy_sha256 IS NULL;
        CREATE INDEX parked_heavy_sha256_idx ON parked (heavy_sha256, id);
        CREATE INDEX parked_item_key_idx ON parked (item_key)""")
