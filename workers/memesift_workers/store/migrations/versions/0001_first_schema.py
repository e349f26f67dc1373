"""Create the tables and views."""

from alembic import op

revision = "0001"
down_revision = None

_TABLES = """
CREATE EXTENSION IF NOT EXISTS vector;

-- A group's sketch or vector is its first member's and never moves, so groups cannot chain.
CREATE TABLE families (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sketch halfvec(768) NOT NULL
);
CREATE INDEX ON families USING hnsw (sketch halfvec_ip_ops);

CREATE TABLE copy_groups (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    family bigint NOT NULL REFERENCES families,
    caption_key bytea NOT NULL,
    fingerprint text NOT NULL,
    vector halfvec NOT NULL
);
CREATE INDEX ON copy_groups (family, caption_key);

CREATE TABLE analyses (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    image_sha256 text NOT NULL,
    reader text NOT NULL,
    model_version text NOT NULL,
    caption text NOT NULL,
    unread_lines integer NOT NULL,
    unread boolean NOT NULL,
    partial boolean NOT NULL,
    labels jsonb NOT NULL,
    risk jsonb NOT NULL,
    fingerprint text NOT NULL,
    picture_vector halfvec NOT NULL,
    text_vector halfvec NOT NULL,
    copy_group bigint REFERENCES copy_groups,
    family bigint REFERENCES families,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (image_sha256, reader, model_version)
);

CREATE TABLE items (
    key bytea PRIMARY KEY,  -- SHA-256 of origin and id
    origin text NOT NULL CHECK (origin IN ('stream', 'scan')),
    id text NOT NULL,
    revision integer NOT NULL,
    decided_at timestamptz NOT NULL,
    first_seen_at timestamptz NOT NULL DEFAULT now(),
    mark jsonb,
    text text,
    analysis_id bigint REFERENCES analyses,
    open_reports text[] NOT NULL,
    created_time timestamptz,
    created_at jsonb,  -- as the message spelled it
    post_id text,
    author text,
    channel text,
    meta jsonb,
    source text NOT NULL,
    status text NOT NULL,
    error jsonb,
    image_sha256 text,
    caption text,
    unread_lines integer,
    labels jsonb,
    risk jsonb,
    action text NOT NULL,
    reasons jsonb NOT NULL,
    copy_group bigint REFERENCES copy_groups,
    family bigint REFERENCES families,
    model_version text,
    policy_version text
);
CREATE INDEX ON items USING hash (id);
CREATE INDEX ON items (post_id) WHERE post_id IS NOT NULL;
CREATE INDEX ON items (copy_group);
CREATE INDEX ON items (family);
CREATE INDEX ON items (decided_at);
CREATE INDEX items_flagged ON items (decided_at) WHERE action <> 'allow';

CREATE TABLE reports (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_key bytea NOT NULL REFERENCES items DEFERRABLE INITIALLY DEFERRED,
    digest text NOT NULL,
    timestamp_ms bigint NOT NULL,
    kind text NOT NULL,
    reason text,
    UNIQUE (item_key, digest, timestamp_ms)
);

CREATE TABLE rulings (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    decided_at timestamptz NOT NULL DEFAULT now(),
    moderator text NOT NULL,
    action text NOT NULL,
    item_key bytea REFERENCES items,
    copy_group bigint REFERENCES copy_groups,
    note text
);

CREATE TABLE dead_letters (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_key bytea NOT NULL,
    item_id text NOT NULL,
    topic text NOT NULL,
    partition integer NOT NULL,
    "offset" bigint NOT NULL,
    timestamp_ms bigint NOT NULL,
    key bytea,
    value bytea,
    error jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (topic, partition, "offset", timestamp_ms)
);

CREATE TABLE outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    topic text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
"""

_VERDICT = """
    1 AS schema, id, post_id, revision, decided_at, source, status, error, image_sha256, caption,
    unread_lines, labels, risk, action, action <> 'allow' AS flagged, reasons, copy_group, family,
    model_version, policy_version, author, channel, created_time AS created_at, meta, text
"""

_VIEWS = f"""
CREATE VIEW memes AS SELECT {_VERDICT} FROM items WHERE origin = 'stream';

CREATE VIEW scanned_memes AS SELECT {_VERDICT} FROM items WHERE origin = 'scan';

CREATE VIEW flagged_memes AS
SELECT {_VERDICT}, action = 'review' OR open_reports <> '{{}}' AS pending
FROM items WHERE origin = 'stream' AND action <> 'allow';

CREATE VIEW posts AS
SELECT post_id,
    CASE WHEN bool_or(action = 'remove') THEN 'remove'
        WHEN bool_or(action = 'review') THEN 'review' ELSE 'allow' END AS action,
    bool_or(action <> 'allow') AS flagged, count(*) AS pictures, max(decided_at) AS decided_at
FROM items WHERE origin = 'stream' AND post_id IS NOT NULL GROUP BY post_id;

CREATE VIEW meme_groups AS
SELECT copy_group, min(family) AS family, count(*) AS size,
    count(*) FILTER (WHERE action <> 'allow') AS flagged, min(caption) AS caption,
    min(first_seen_at) AS first_seen_at, max(first_seen_at) AS last_seen_at
FROM items WHERE origin = 'stream' AND copy_group IS NOT NULL GROUP BY copy_group;

CREATE VIEW decisions AS
SELECT rulings.id AS decision, rulings.decided_at, moderator, rulings.action, items.id,
    rulings.copy_group, note
FROM rulings LEFT JOIN items ON items.key = item_key;
"""


def upgrade() -> None:
    op.execute(_TABLES + _VIEWS)
