"""Add markers for what is erased or pruned, released analyses, and parked fetches."""

from alembic import op

revision = "0003"
down_revision = "0002"

_CHANGES = """
-- A marker is a row that keeps only its key, revision and mark. No view shows it.
ALTER TABLE items DROP CONSTRAINT items_origin_check,
    ADD CHECK (origin IN ('stream', 'scan', 'erased', 'pruned')),
    ADD author_key bytea;  -- outlives a delete, so that erasing the author finds what is left
UPDATE items SET author_key = sha256(convert_to(author, 'UTF8')) WHERE author IS NOT NULL;
CREATE INDEX ON items (author_key) WHERE author_key IS NOT NULL;
DROP INDEX items_first_seen_at_idx;
CREATE INDEX items_by_age ON items (first_seen_at) WHERE origin IN ('stream', 'scan');

-- Analyses that a post has let go of. Each is deleted unless another post or a decision needs it.
CREATE TABLE released (analysis_id bigint NOT NULL);
INSERT INTO released
SELECT id FROM analyses WHERE NOT EXISTS (SELECT FROM items WHERE analysis_id = analyses.id);
CREATE INDEX ON rulings (analysis_id);
CREATE INDEX ON analyses (family);
DROP INDEX items_copy_group_idx;
CREATE INDEX ON items (copy_group, channel);
CREATE STATISTICS items_emotions ON (labels->'emotion'->>'label') FROM items;

CREATE TABLE parked (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_key bytea NOT NULL,
    author_key bytea,
    topic text NOT NULL,
    partition integer NOT NULL,
    "offset" bigint NOT NULL,
    timestamp_ms bigint NOT NULL,
    key bytea,
    value bytea NOT NULL,
    taken_until timestamptz NOT NULL DEFAULT now(),
    UNIQUE (topic, partition, "offset", timestamp_ms)
);

CREATE INDEX ON dead_letters (item_key);
CREATE INDEX ON dead_letters (created_at);
CREATE INDEX ON feed USING hash (key);
"""


def upgrade() -> None:
    op.execute(_CHANGES)
