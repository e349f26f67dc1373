-- `decide` is installed again afterwards, and keeps its grants. Its body must let go of the old
-- `record_decision` first.
DO $$ BEGIN
    IF to_regproc('record_decision') IS NOT NULL THEN
        CREATE OR REPLACE FUNCTION decide(
            id text, action text, scope text DEFAULT 'post', category text DEFAULT NULL,
            note text DEFAULT NULL
        ) RETURNS bigint LANGUAGE sql AS 'SELECT NULL::bigint';
        DROP FUNCTION record_decision, doubt_ruled;
    END IF;
END $$;

CREATE TABLE pending (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_key bytea NOT NULL,
    turn bigint NOT NULL
);
CREATE INDEX pending_by_turn ON pending (turn, id);
CREATE INDEX pending_by_post ON pending (item_key);
INSERT INTO pending (item_key, turn) SELECT item_key, row_number() OVER (ORDER BY id) FROM stale;
DROP TABLE stale;

ALTER TABLE items ADD held_removal jsonb, ADD post_key bytea;
UPDATE items SET post_key = sha256(convert_to(post_id, 'UTF8')) WHERE post_id IS NOT NULL;
DROP INDEX items_author_idx;
CREATE INDEX items_by_post_key ON items (post_key) WHERE post_key IS NOT NULL;
CREATE INDEX items_held ON items USING gin (held_removal jsonb_path_ops)
    WHERE held_removal IS NOT NULL;
CREATE INDEX items_reported ON items (card) WHERE open_reports <> '{}';
ALTER TABLE parked ADD post_key bytea;

-- What deleted and pruned posts have left behind goes, once their `post_id`s have been noted.
CREATE TEMPORARY TABLE left_in_feed ON COMMIT DROP AS
SELECT feed.id, items.key, feed.value::json->>'post_id' AS post_id
FROM feed JOIN items ON items.key = sha256(convert_to('stream:' || feed.key, 'UTF8'))
WHERE items.status = 'deleted' AND feed.value::json->>'status' <> 'deleted';
UPDATE items SET post_key = sha256(convert_to(left_in_feed.post_id, 'UTF8'))
FROM left_in_feed WHERE left_in_feed.key = items.key AND left_in_feed.post_id IS NOT NULL;
DELETE FROM feed USING left_in_feed WHERE feed.id = left_in_feed.id;
DELETE FROM dead_letters USING items WHERE items.key = item_key AND status = 'deleted';

ALTER TABLE rulings ADD shown_rules text[] NOT NULL DEFAULT '{}',
    ADD shown_banks text[] NOT NULL DEFAULT '{}',
    ADD overrides_banks boolean NOT NULL DEFAULT false,
    ADD refused_appeal boolean NOT NULL DEFAULT false, ADD token text, ADD selection text;
CREATE INDEX rulings_by_moderator ON rulings (moderator, id);
CREATE INDEX rulings_by_selection ON rulings (selection) WHERE selection IS NOT NULL;
UPDATE rulings SET item_key = NULL FROM items WHERE items.key = item_key AND origin = 'erased';
-- An allow goes on excusing whatever it excuses in the stored posts.
UPDATE rulings SET
    shown_rules = ARRAY(
        SELECT rule->>'rule' FROM items, jsonb_array_elements(fired) AS rule
        WHERE items.copy_group = rulings.copy_group AND NOT rule ? 'shadow'
        UNION SELECT 'variant_of_removed'
        UNION SELECT unnest('{hate,abuse,harm}'::text[]) WHERE was_flagged AND NOT EXISTS (
            SELECT FROM items WHERE key = item_key AND items.edition = rulings.edition
        )
    ),
    shown_banks = ARRAY(
        SELECT DISTINCT bank->>'bank' FROM items, jsonb_array_elements(banks) AS bank
        WHERE items.copy_group = rulings.copy_group
    )
WHERE action = 'allow' AND scope <> 'post';
-- Someone who allowed the very post that a bank matched has overridden that bank.
UPDATE rulings SET overrides_banks = true,
    shown_banks = ARRAY(SELECT bank->>'bank' FROM jsonb_array_elements(banks) AS bank)
FROM items WHERE items.key = item_key AND items.edition = rulings.edition
    AND rulings.action = 'allow' AND scope = 'post' AND banks IS NOT NULL;

CREATE TABLE post_reports (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_key bytea NOT NULL REFERENCES items DEFERRABLE INITIALLY DEFERRED,
    digest text NOT NULL,
    timestamp_ms bigint NOT NULL,
    kind text NOT NULL,
    reason text,
    received_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    void boolean NOT NULL DEFAULT false,
    answered_by bigint REFERENCES rulings,
    UNIQUE (item_key, digest, timestamp_ms)
);
CREATE INDEX post_reports_by_answer ON post_reports (answered_by) WHERE answered_by IS NOT NULL;
INSERT INTO post_reports (item_key, digest, timestamp_ms, kind, reason, received_at, void, answered_by)
SELECT reports.item_key, digest, timestamp_ms, kind, reason, received_at, void, (
    SELECT min(rulings.id) FROM rulings
    WHERE undone_at IS NULL AND rulings.decided_at > received_at AND (
        rulings.item_key = reports.item_key
        OR rulings.copy_group = items.copy_group AND scope <> 'post' AND kind <> ALL(open_reports)
    )
) FROM reports JOIN items ON items.key = reports.item_key ORDER BY reports.id;
SET CONSTRAINTS ALL IMMEDIATE;
DROP TABLE reports;

CREATE TABLE post_history (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL,
    item_key bytea NOT NULL,
    event text NOT NULL,
    moderator text,
    revision integer,
    status text,
    action text,
    source text,
    category text,
    reasons text[],
    copy_group bigint,
    author_key bytea,
    first_seen_at timestamptz,
    created_time timestamptz,
    emotion text,
    risk jsonb,
    caption text,
    text text
);
-- The history starts with the verdict that each post has now.
INSERT INTO post_history (
    at, item_key, event, revision, status, action, source, category, reasons, copy_group,
    author_key, first_seen_at, created_time, emotion, risk, caption, text
) SELECT decided_at, key, 'verdict', revision, status, action, source,
    (
        SELECT code FROM unnest(codes) AS code
        WHERE action = 'remove' AND code IN ('hate', 'abuse', 'harm', 'spam', 'other') LIMIT 1
    ),
    codes, copy_group, author_key, first_seen_at, created_time, labels->'emotion'->>'label', risk,
    caption, text
FROM items, LATERAL (
    SELECT ARRAY(SELECT reason->>'code' FROM jsonb_array_elements(reasons) AS reason) AS codes
) AS listed WHERE origin = 'stream';
CREATE INDEX post_history_by_post ON post_history (item_key, id);
CREATE INDEX post_history_by_age ON post_history (first_seen_at);
CREATE INDEX post_history_strikes ON post_history (author_key) WHERE action = 'remove';

CREATE TABLE sealed_groups (
    copy_group bigint REFERENCES copy_groups ON DELETE CASCADE,
    bank text,
    PRIMARY KEY (copy_group, bank)
);
INSERT INTO sealed_groups
SELECT DISTINCT copy_group, bank->>'bank' FROM items, jsonb_array_elements(banks) AS bank
WHERE copy_group IS NOT NULL AND bank->>'sealed' = 'true'
    AND bank->>'bank' IN (SELECT name FROM banks WHERE sealed);
DELETE FROM previews WHERE image_sha256 IN (
    SELECT image_sha256 FROM analyses JOIN sealed_groups USING (copy_group)
);

-- A bank that removes or is sealed now beats an allow, and reports now raise a card.
INSERT INTO pending (item_key, turn)
SELECT key, row_number() OVER () FROM items
WHERE origin = 'stream' AND (banks IS NOT NULL AND action <> 'remove' OR open_reports <> '{}');

CREATE TABLE regrouping (analysis_id bigint PRIMARY KEY);
INSERT INTO regrouping SELECT id FROM analyses WHERE lines @? 'strict $[*] ? (@[1] == true)';

CREATE TABLE restores (
    restored_at timestamptz NOT NULL DEFAULT now(),
    least_revision integer NOT NULL,
    feed_end bigint NOT NULL,
    feed_start bigint NOT NULL
);

DROP TABLE console_secret;
