"""Keep a copy group's row in one piece, and find scanned files without reading every post."""

from alembic import op

revision = "0004"
down_revision = "0003"

_CHANGES = """
-- Its vectors alone pass the usual target, so every caption was moved out of line.
ALTER TABLE copy_groups SET (toast_tuple_target = 4000);
CREATE INDEX items_scanned ON items (first_seen_at) WHERE origin = 'scan';
"""


def upgrade() -> None:
    op.execute(_CHANGES)
