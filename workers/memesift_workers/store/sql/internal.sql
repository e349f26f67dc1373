-- The views and functions that only memesift's own queries read.

-- The revision by which each post counts in strikes and reports: its last, apart from a delete.
CREATE OR REPLACE VIEW counted_verdicts AS
SELECT * FROM post_history AS verdict WHERE status <> 'deleted' AND NOT EXISTS (
    SELECT FROM post_history AS later
    WHERE later.item_key = verdict.item_key AND later.id > verdict.id AND later.status <> 'deleted'
);

-- Everything that has happened to each post.
CREATE OR REPLACE VIEW post_events AS
SELECT item_key, at, event, revision, status, action, source, category, reasons, copy_group,
    moderator, NULL::bigint AS decision, NULL AS scope, caption, text, note
FROM post_history
UNION ALL
SELECT item_key, decided_at, 'decision', NULL, NULL, action, NULL, category, NULL, NULL,
    moderator, id, scope, NULL, NULL, note
FROM rulings
UNION ALL
SELECT item_key, undone_at, 'undo', NULL, NULL, NULL, NULL, NULL, NULL, NULL,
    undone_by, id, NULL, NULL, NULL, NULL
FROM rulings WHERE undone_at IS NOT NULL
UNION ALL
SELECT item_key, received_at, kind, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
    NULL, NULL, NULL, NULL, NULL, reason
FROM post_reports;

-- Each post with each picture that it shows, or with the group of its text. `image` is the picture's
-- place in `images`, if the post has those.
CREATE OR REPLACE VIEW shown_pictures AS
SELECT key AS item_key, NULL::integer AS image, analysis_id, copy_group, origin, channel
FROM items WHERE pictures IS NULL
UNION ALL
SELECT item_key, image, post_pictures.analysis_id, post_pictures.copy_group, origin, channel
FROM post_pictures JOIN items ON key = item_key;

CREATE OR REPLACE FUNCTION groups_of(item items) RETURNS bigint[] LANGUAGE sql STABLE AS $$
    SELECT item.copy_group || ARRAY(SELECT copy_group FROM post_pictures WHERE item_key = item.key)
$$;

-- Whether a post's pictures must not be shown, because one or a copy of it matches a sealed bank.
CREATE OR REPLACE FUNCTION is_sealed(item items) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT coalesce(item.banks @> '[{"sealed": true}]', false)
        OR EXISTS (SELECT FROM sealed_groups WHERE copy_group = ANY(groups_of(item)))
$$;

-- Whether a card holds an appeal against this moderator's removal, which a colleague can judge.
CREATE OR REPLACE FUNCTION is_appeal_against(who text, card_id text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    item items;
    deciders text[];
BEGIN
    SELECT * INTO item FROM items WHERE card = card_id AND open_reports <> '{}' LIMIT 1;
    IF NOT coalesce('appeal' = ANY(item.open_reports), false) THEN
        RETURN false;
    END IF;
    SELECT array_agg(moderator) INTO deciders FROM rulings
    WHERE action = 'remove' AND undone_at IS NULL AND (
        item_key = item.key
        OR id = ANY(ARRAY(SELECT jsonb_array_elements(item.held_removal->'decisions')::bigint))
        OR copy_group = ANY(groups_of(item)) AND (scope = 'everywhere' OR channel = item.channel)
    );
    RETURN coalesce(who = ANY(deciders), false) AND EXISTS (
        SELECT FROM users WHERE role IN ('moderator', 'admin') AND name <> ALL(deciders)
    );
END $$;
