"""Add copy keys, banks, policies, the queue, decisions, logins, bundles and retraining."""

from alembic import op
from sqlalchemy import text

from memesift_workers.domain.grouping.keys import filed_under
from memesift_workers.domain.grouping.margins import Line
from memesift_workers.domain.grouping.wording import core_letters

revision = "0002"
down_revision = "0001"

_SERIAL = "id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
_NOW = "timestamptz NOT NULL DEFAULT clock_timestamp()"

_GROUPS = """
DROP VIEW flagged_memes, meme_groups, decisions;

-- A family of the first schema gets its vector from the next copy that joins it.
ALTER TABLE families DROP sketch, ADD template text, ADD vector halfvec(256);
CREATE INDEX families_near ON families USING hnsw (vector halfvec_ip_ops);

ALTER TABLE copy_groups DROP caption_key, ALTER vector SET STORAGE MAIN,
    ADD template text, ADD template_vector halfvec STORAGE MAIN, ADD caption text, ADD lines jsonb,
    ADD unread boolean NOT NULL DEFAULT false, ADD image_sha256 text;
CREATE INDEX ON copy_groups (family, id);
UPDATE copy_groups SET caption = first.caption, image_sha256 = first.image_sha256,
    unread = first.unread OR first.partial
FROM (SELECT DISTINCT ON (copy_group) * FROM analyses ORDER BY copy_group, id) AS first
WHERE first.copy_group = copy_groups.id;

CREATE TABLE group_keys (key bigint NOT NULL, copy_group bigint NOT NULL);
CREATE INDEX group_keys_by_key ON group_keys (key, copy_group);

CREATE TABLE variants (
    original bigint REFERENCES copy_groups,
    variant bigint REFERENCES copy_groups,
    PRIMARY KEY (variant, original)
);
CREATE INDEX ON variants (original);

ALTER TABLE analyses ADD lines jsonb, ADD margin text NOT NULL DEFAULT '',
    ADD margin_risk jsonb NOT NULL DEFAULT '{}', ADD hashes bytea[] NOT NULL DEFAULT '{}',
    ADD template text, ADD template_vector halfvec, ADD base_version text, ADD base_scores real[];
CREATE INDEX ON analyses (copy_group, id);
CREATE INDEX analyses_words ON analyses USING gin (to_tsvector('english', caption));

CREATE TABLE previews (
    image_sha256 text PRIMARY KEY,
    jpeg bytea STORAGE EXTERNAL NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON previews (created_at);
"""

_ITEMS = f"""
ALTER TABLE items ADD edition integer NOT NULL DEFAULT 1, ADD context jsonb, ADD fired jsonb,
    ADD banks jsonb, ADD audit boolean NOT NULL DEFAULT false, ADD card text,
    ADD urgency real NOT NULL DEFAULT 0;
UPDATE items SET
    context = jsonb_build_object(
        'meme_risk', analyses.risk, 'unread', analyses.unread, 'partial', analyses.partial,
        'text_risk', CASE WHEN items.risk = analyses.risk THEN '{{}}' ELSE items.risk - 'harm' END
    ),
    fired = (
        SELECT jsonb_agg(r || jsonb_build_object('own', r->>'message' LIKE 'The post''s text%'))
        FROM jsonb_array_elements(reasons) AS r WHERE r->>'rule' IS NOT NULL
    )
FROM analyses WHERE analyses.id = analysis_id;
UPDATE items SET
    urgency = coalesce((SELECT max(value::real) FROM jsonb_each_text(risk)), -1),
    card = CASE WHEN copy_group IS NULL OR open_reports <> '{{}}' OR fired @> '[{{"own": true}}]'
        THEN 'post-' || encode(key, 'hex') ELSE 'group-' || copy_group END
WHERE origin = 'stream' AND action = 'review';
CREATE INDEX ON items (analysis_id);
CREATE INDEX ON items (first_seen_at);
CREATE INDEX ON items (author) WHERE action = 'remove';
CREATE INDEX ON items (card, urgency) WHERE card IS NOT NULL;
CREATE INDEX ON items (channel, card) WHERE card IS NOT NULL;
CREATE INDEX ON items ((labels->'emotion'->>'label'), card) WHERE card IS NOT NULL;
CREATE INDEX ON items USING gin (reasons jsonb_path_ops) WHERE card IS NOT NULL;
CREATE INDEX ON items (first_seen_at) WHERE audit;
CREATE INDEX ON items (image_sha256) WHERE card IS NOT NULL;

ALTER TABLE reports ADD received_at {_NOW}, ADD void boolean NOT NULL DEFAULT false;
UPDATE reports SET void = true FROM items WHERE key = item_key AND NOT kind = ANY(open_reports);

-- Items whose verdict a decision or a bank has put in doubt. Workers and consoles work them off.
CREATE TABLE stale ({_SERIAL}, item_key bytea NOT NULL);

-- What the relay has published, in its order, for platforms that poll.
CREATE TABLE feed ({_SERIAL}, key text NOT NULL, value text NOT NULL, created_at {_NOW});
CREATE INDEX ON feed (created_at);
"""

_COUNTS = """
CREATE TABLE group_counts (
    copy_group bigint PRIMARY KEY,
    size bigint NOT NULL,
    flagged bigint NOT NULL,
    first_seen_at timestamptz NOT NULL,
    last_seen_at timestamptz NOT NULL,
    growth double precision NOT NULL  -- as of last_seen_at
);
INSERT INTO group_counts
SELECT copy_group, count(*), count(*) FILTER (WHERE action <> 'allow'), min(first_seen_at),
    max(first_seen_at), 0
FROM items WHERE origin = 'stream' AND copy_group IS NOT NULL GROUP BY copy_group;
CREATE INDEX ON group_counts (size);
CREATE INDEX ON group_counts (last_seen_at) WHERE size > 1;

CREATE TABLE cards (
    id text PRIMARY KEY,
    waiting bigint NOT NULL,
    urgency real NOT NULL,
    rank double precision GENERATED ALWAYS AS (urgency + 0.15 * log(greatest(waiting, 1))) STORED,
    claimed_by text,
    claimed_until timestamptz
);
INSERT INTO cards SELECT card, count(*), max(urgency) FROM items WHERE card IS NOT NULL GROUP BY 1;
CREATE INDEX ON cards (rank DESC, id);
CREATE INDEX ON cards (claimed_by) WHERE claimed_by IS NOT NULL;

CREATE TABLE tallies (
    hour timestamptz,
    action text,
    emotion text,
    posts bigint NOT NULL,
    hate double precision NOT NULL,  -- sums over the posts
    abuse double precision NOT NULL,
    harm double precision NOT NULL,
    PRIMARY KEY (hour, action, emotion)
);
INSERT INTO tallies
SELECT date_trunc('hour', first_seen_at), action, coalesce(labels->'emotion'->>'label', ''),
    count(*),
    coalesce(sum((risk->>'hate')::float), 0), coalesce(sum((risk->>'abuse')::float), 0),
    coalesce(sum((risk->>'harm')::float), 0)
FROM items WHERE origin = 'stream' AND status = 'ok' GROUP BY 1, 2, 3;

CREATE TABLE daily_counts (name text, day date, count bigint NOT NULL, PRIMARY KEY (name, day));
"""

_RULES = f"""
CREATE TABLE banks (
    {_SERIAL},
    name text NOT NULL UNIQUE,
    action text NOT NULL,
    sealed boolean NOT NULL,
    size bigint NOT NULL DEFAULT 0,
    changed_at {_NOW}
);
CREATE TABLE bank_hashes (
    bank bigint REFERENCES banks ON DELETE CASCADE,
    hash bytea,
    added_at timestamptz NOT NULL,
    note text,
    PRIMARY KEY (bank, hash)
);

CREATE TABLE policies (
    {_SERIAL},
    version text NOT NULL,
    source text NOT NULL,
    applied_by text NOT NULL,
    applied_at {_NOW},
    rolled_back_at timestamptz
);

CREATE TABLE bundle_files (sha256 text PRIMARY KEY, content bytea STORAGE EXTERNAL NOT NULL);
CREATE TABLE bundles (version text PRIMARY KEY, manifest text NOT NULL, added_at {_NOW});
CREATE TABLE promotions (
    {_SERIAL},
    version text NOT NULL REFERENCES bundles,
    alone boolean NOT NULL,
    promoted_by text NOT NULL,
    promoted_at {_NOW},
    rolled_back_at timestamptz
);
CREATE TABLE retrainings (
    {_SERIAL},
    started_at {_NOW},
    last_ruling bigint NOT NULL,
    outcome text NOT NULL,
    summary text NOT NULL,
    version text,
    report text
);

CREATE TABLE console_secret AS SELECT gen_random_uuid() AS secret;
CREATE TABLE users (
    name text PRIMARY KEY,
    role text NOT NULL,
    password_hash text,
    created_at {_NOW}
);
CREATE TABLE tokens (
    {_SERIAL},
    sha256 bytea NOT NULL UNIQUE,
    name text NOT NULL REFERENCES users ON DELETE CASCADE,
    kind text NOT NULL,
    created_at {_NOW},
    expires_at timestamptz
);
"""

_DECISIONS = """
ALTER TABLE rulings ADD scope text NOT NULL DEFAULT 'post', ADD channel text, ADD category text,
    ADD edition integer NOT NULL DEFAULT 1, ADD analysis_id bigint REFERENCES analyses,
    ADD labels jsonb, ADD was_flagged boolean NOT NULL DEFAULT true,
    ADD about_words boolean NOT NULL DEFAULT false, ADD audit boolean NOT NULL DEFAULT false,
    ADD undone_at timestamptz, ADD undone_by text;
CREATE INDEX ON rulings (item_key);
CREATE INDEX ON rulings (copy_group);
CREATE INDEX ON rulings (decided_at);

-- The lock waits for batches that are being stored, so each post either is seen here or sees this.
CREATE FUNCTION doubt_ruled(ruling bigint) RETURNS void LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock(1835363685, 4);
    INSERT INTO stale (item_key) SELECT item_key FROM rulings WHERE id = ruling;
    INSERT INTO stale (item_key)
    SELECT key FROM rulings r
    JOIN LATERAL (
        SELECT r.copy_group UNION SELECT variant FROM variants WHERE original = r.copy_group
    ) AS reached (copy_group) ON true
    JOIN items ON items.copy_group = reached.copy_group
    WHERE r.id = ruling AND origin = 'stream'
        AND (scope = 'everywhere' OR scope = 'channel' AND items.channel = r.channel);
$$;

CREATE FUNCTION record_decision(
    who text, post text, action text, scope text, category text, note text, labels jsonb
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    item items;
    ruling bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(1835363685, 4);
    SELECT * INTO item FROM items WHERE id = post AND origin = 'stream' AND status <> 'deleted';
    IF NOT FOUND THEN
        RAISE 'There is no such post, or it has been deleted.';
    ELSIF action IS NULL OR action NOT IN ('allow', 'remove') THEN
        RAISE 'The action must be allow or remove.';
    ELSIF scope IS NULL OR scope NOT IN ('post', 'channel', 'everywhere') THEN
        RAISE 'The scope must be post, channel or everywhere.';
    ELSIF action = 'remove'
        AND coalesce(category, '') NOT IN ('hate', 'abuse', 'harm', 'spam', 'other') THEN
        RAISE 'A removal needs a category: hate, abuse, harm, spam or other.';
    ELSIF scope <> 'post' AND item.copy_group IS NULL THEN
        RAISE 'This post is in no copy group, so the scope must be post.';
    ELSIF scope = 'channel' AND item.channel IS NULL THEN
        RAISE 'This post has no channel, so the scope must be post or everywhere.';
    END IF;
    INSERT INTO rulings (
        decided_at, moderator, action, item_key, copy_group, note, scope, channel, category,
            edition,
        analysis_id, labels, was_flagged, about_words, audit
    ) VALUES (
        clock_timestamp(), who, action, item.key, item.copy_group, nullif(note, ''), scope,
        CASE WHEN scope = 'channel' THEN item.channel END,
        CASE WHEN action = 'remove' THEN category END, item.edition, item.analysis_id, labels,
        coalesce(item.fired @? '$[*] ? (!exists(@.shadow))', false),
        scope = 'post' AND coalesce(item.fired @> '[{"own": true}]' OR item.text <> '', false),
        item.audit
    ) RETURNING id INTO ruling;
    PERFORM doubt_ruled(ruling);
    RETURN ruling;
END $$;

CREATE FUNCTION record_undo(who text, decision bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE rulings SET undone_at = clock_timestamp(), undone_by = who
    WHERE id = decision AND undone_at IS NULL;
    IF NOT FOUND THEN
        RAISE 'There is no such decision, or it has been undone.';
    END IF;
    PERFORM doubt_ruled(decision);
END $$;

CREATE FUNCTION decide(
    id text, action text, scope text DEFAULT 'post', category text DEFAULT NULL,
    note text DEFAULT NULL
) RETURNS bigint LANGUAGE sql SECURITY DEFINER
RETURN record_decision('sql:' || session_user, id, action, scope, category, note, NULL);

CREATE FUNCTION undo(decision bigint) RETURNS void LANGUAGE sql SECURITY DEFINER
BEGIN ATOMIC SELECT record_undo('sql:' || session_user, decision); END;

REVOKE ALL ON FUNCTION doubt_ruled, record_decision, record_undo, decide, undo FROM PUBLIC;
-- A caller's temporary tables must not stand in for ours.
DO $$ BEGIN
    EXECUTE format('ALTER FUNCTION decide SET search_path = %I, pg_temp', current_schema);
    EXECUTE format('ALTER FUNCTION undo SET search_path = %I, pg_temp', current_schema);
END $$;
"""

_VIEWS = """
CREATE VIEW flagged_memes AS
SELECT 1 AS schema, id, post_id, revision, decided_at, source, status, error, image_sha256, caption,
    unread_lines, labels, risk, action, action <> 'allow' AS flagged, reasons, copy_group, family,
    model_version, policy_version, author, channel, created_time AS created_at, meta, text,
    card IS NOT NULL AS pending
FROM items WHERE origin = 'stream' AND action <> 'allow';

CREATE VIEW meme_groups AS
SELECT copy_group, family, size, flagged, caption, first_seen_at, last_seen_at,
    round(growth * exp(greatest(extract(epoch FROM last_seen_at - now()) / 3600, -50)))::bigint
        AS growth,
    (SELECT max(original) FROM variants WHERE variant = copy_group) AS variant_of
FROM group_counts JOIN copy_groups ON id = copy_group WHERE size > 0;

CREATE VIEW decisions AS
SELECT rulings.id AS decision, rulings.decided_at, moderator, rulings.action, items.id,
    rulings.copy_group, note, scope, rulings.channel, category, rulings.labels, rulings.audit,
    undone_at, undone_by
FROM rulings LEFT JOIN items ON items.key = item_key;

DO $$ BEGIN
    IF to_regrole('memesift_reader') IS NULL THEN CREATE ROLE memesift_reader; END IF;
    IF to_regrole('memesift_moderator') IS NULL THEN
        CREATE ROLE memesift_moderator IN ROLE memesift_reader;
    END IF;
    GRANT SELECT ON memes, scanned_memes, flagged_memes, posts, meme_groups, decisions
        TO memesift_reader;
    GRANT EXECUTE ON FUNCTION decide, undo TO memesift_moderator;
EXCEPTION WHEN insufficient_privilege THEN NULL;  -- the manual says how to make them by hand
END $$;
"""


def upgrade() -> None:
    op.execute(_GROUPS + _ITEMS + _COUNTS + _RULES + _DECISIONS + _VIEWS)
    connection, last = op.get_bind(), 0
    following = text(
        "SELECT id, family, caption FROM copy_groups WHERE id > :id ORDER BY id LIMIT 999"
    )
    while groups := connection.execute(following, {"id": last}).all():
        pairs = [
            (key, id_)
            for id_, family, caption in groups
            for key in filed_under(core_letters([Line(caption or "")]), family)
        ]
        keys, ids = map(list, zip(*pairs, strict=True))
        filing = text("INSERT INTO group_keys SELECT * FROM unnest(:keys, :ids)")
        connection.execute(filing, {"keys": keys, "ids": ids})
        last = groups[-1].id
