-- Record and undo decisions. The console and users' own SQL both come through these functions.
-- They change no verdict: they list the posts to reevaluate, and `domain/action.py` does the rest.

-- List the posts that a decision can reach as pending. The lock waits for the batches that are
-- being stored, so each post is either listed here or sees the decision when it is stored.
CREATE OR REPLACE FUNCTION doubt_ruled(ruling bigint) RETURNS void LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock({deciding_lock});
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

CREATE OR REPLACE FUNCTION record_decision(
    who text, post text, action text, scope text, category text, note text, labels jsonb
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    item items;
    ruling bigint;
BEGIN
    PERFORM pg_advisory_xact_lock({deciding_lock});
    SELECT * INTO item FROM items WHERE id = post AND origin = 'stream' AND status <> 'deleted';
    IF NOT FOUND THEN
        RAISE 'There is no such post, or it has been deleted.';
    ELSIF action IS NULL OR action NOT IN ('allow', 'remove') THEN
        RAISE 'The action must be allow or remove.';
    ELSIF scope IS NULL OR scope NOT IN ('post', 'channel', 'everywhere') THEN
        RAISE 'The scope must be post, channel or everywhere.';
    ELSIF action = 'remove' AND coalesce(category, '') NOT IN ({categories}) THEN
        RAISE 'A removal needs a category: {category_names}.';
    ELSIF scope <> 'post' AND item.copy_group IS NULL THEN
        RAISE 'This post is in no copy group, so the scope must be post.';
    ELSIF scope = 'channel' AND item.channel IS NULL THEN
        RAISE 'This post has no channel, so the scope must be post or everywhere.';
    END IF;
    INSERT INTO rulings (
        decided_at, moderator, action, item_key, copy_group, note, scope, channel, category,
        edition, analysis_id, labels, was_flagged, about_words, audit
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

CREATE OR REPLACE FUNCTION record_undo(who text, decision bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE rulings SET undone_at = clock_timestamp(), undone_by = who
    WHERE id = decision AND undone_at IS NULL;
    IF NOT FOUND THEN
        RAISE 'There is no such decision, or it has been undone.';
    END IF;
    PERFORM doubt_ruled(decision);
END $$;

-- The two functions that users call. They act under the caller's name, with the owner's rights.
CREATE OR REPLACE FUNCTION decide(
    id text, action text, scope text DEFAULT 'post', category text DEFAULT NULL,
    note text DEFAULT NULL
) RETURNS bigint LANGUAGE sql SECURITY DEFINER AS $$
    SELECT record_decision('sql:' || session_user, id, action, scope, category, note, NULL)
$$;

CREATE OR REPLACE FUNCTION undo(decision bigint) RETURNS void LANGUAGE sql SECURITY DEFINER AS $$
    SELECT record_undo('sql:' || session_user, decision)
$$;

REVOKE ALL ON FUNCTION doubt_ruled, record_decision, record_undo, decide, undo FROM PUBLIC;

-- A caller's temporary tables must not stand in for ours.
DO $$ BEGIN
    EXECUTE format('ALTER FUNCTION decide SET search_path = %I, pg_temp', current_schema);
    EXECUTE format('ALTER FUNCTION undo SET search_path = %I, pg_temp', current_schema);
END $$;
