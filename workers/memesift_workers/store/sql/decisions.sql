-- Record and undo decisions. The console and users' own SQL both come through these functions.
-- They change no verdict: they list the posts to reevaluate, and `domain/action.py` does the rest.

-- The rules that a post's card shows, which are those that an allow of it excuses in its copies.
CREATE OR REPLACE FUNCTION shown_rules(item items, image integer) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT rule->>'rule'
        FROM jsonb_array_elements(coalesce(item.pictures->image->'fired', item.fired)) AS rule
        WHERE NOT rule ? 'shadow'
        UNION SELECT 'variant_of_removed' WHERE item.reasons @> '[{"code": "variant_of_removed"}]'
    )
$$;

-- Which of a post's `images` a decision is about. One that covers copies must be about one picture:
-- the one named, or else the one on whose group's card the post waits.
CREATE OR REPLACE FUNCTION decided_image(item items, scope text, named integer) RETURNS integer
LANGUAGE plpgsql STABLE AS $$
DECLARE
    pictures integer := coalesce(jsonb_array_length(item.images), 1);
BEGIN
    IF named < 0 OR named >= pictures THEN
        RAISE 'This post has no image %. It has %, counted from 0.', named, pictures;
    ELSIF item.pictures IS NULL OR named IS NOT NULL OR scope = 'post' THEN
        RETURN CASE WHEN pictures > 1 THEN named END;
    ELSIF pictures > 1 AND NOT coalesce(starts_with(item.card, 'group-'), false) THEN
        RAISE 'This post has % pictures. Name the image whose copies the decision covers.', pictures;
    END IF;
    RETURN (
        SELECT min(image) FROM post_pictures
        WHERE item_key = item.key AND analysis_id = item.analysis_id AND pictures > 1
    );
END $$;

-- The open reports that are shown with a post: its own, and those of the posts that share its card.
CREATE OR REPLACE FUNCTION shown_reports(item items) RETURNS SETOF post_reports
LANGUAGE sql STABLE AS $$
    SELECT * FROM post_reports WHERE answered_by IS NULL AND NOT void AND item_key = ANY(
        item.key || ARRAY(SELECT key FROM items WHERE card = item.card AND open_reports <> '{}')
    )
$$;

-- When a decision on a post or on its group was last made or undone.
CREATE OR REPLACE FUNCTION last_decided_at(item items) RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT max(greatest(decided_at, undone_at)) FROM rulings
    WHERE item_key = item.key OR copy_group = ANY(groups_of(item)) AND scope <> 'post'
$$;

-- List the posts that a decision can reach as pending, the post that it was made on first.
CREATE OR REPLACE FUNCTION list_pending(decision rulings) RETURNS void LANGUAGE sql AS $$
    INSERT INTO pending (item_key, turn) SELECT decision.item_key, 0 WHERE decision.item_key IS NOT NULL;
    INSERT INTO pending (item_key, turn)
    SELECT item_key, row_number() OVER () FROM shown_pictures
    WHERE origin = 'stream' AND copy_group = ANY(
            decision.copy_group
                || ARRAY(SELECT variant FROM variants WHERE original = decision.copy_group)
        )
        AND (decision.scope = 'everywhere' OR decision.scope = 'channel' AND channel = decision.channel);
$$;

-- The categories that a removal may have: the built-in ones, and those of the live policy.
CREATE OR REPLACE FUNCTION live_categories() RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT ARRAY[{categories}] || coalesce(
        (SELECT categories FROM policies WHERE rolled_back_at IS NULL ORDER BY id DESC LIMIT 1),
        ARRAY(SELECT name FROM starting_categories ORDER BY name)
    )
$$;

-- `last_report` is the newest report that the moderator was shown. Without it, they saw them all.
CREATE OR REPLACE FUNCTION record_decision(
    who text, post text, action text, scope text, category text, note text,
    labels jsonb DEFAULT NULL, is_admin boolean DEFAULT false, token text DEFAULT NULL,
    last_report bigint DEFAULT NULL, image integer DEFAULT NULL
) RETURNS bigint LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    item items;
    decision rulings;
    holding_bank text;
    answered bigint[];
    appealed boolean;
    analysis bigint;
    copies bigint;
BEGIN
    -- The lock waits for the batches that are being stored, so each post is either listed as
    -- pending here or sees the decision when it is stored.
    PERFORM pg_advisory_xact_lock({deciding_lock});
    SELECT * INTO item FROM items WHERE id = post AND origin = 'stream' AND status <> 'deleted';
    IF NOT FOUND THEN
        RAISE 'There is no such post, or it has been deleted.';
    END IF;
    image := decided_image(item, scope, image);
    IF image IS NOT NULL THEN
        analysis := item.pictures->image->>'analysis_id';
        copies := item.images->image->>'copy_group';
    ELSE
        copies := item.copy_group;
        -- A removal that names none of several pictures teaches nothing about any of them.
        analysis := CASE WHEN action = 'allow' OR coalesce(jsonb_array_length(item.images), 1) = 1
            THEN item.analysis_id END;
    END IF;
    -- A removal that confirms an earlier one keeps its category, unless it names another.
    IF category IS NULL AND item.action = 'remove' THEN
        category := coalesce(item.statement->>'category', (
            SELECT reason->>'code' FROM jsonb_array_elements(item.reasons) AS reason
            WHERE reason->>'code' IN ({categories}) LIMIT 1
        ), 'other');
    END IF;
    SELECT min(bank->>'bank') INTO holding_bank FROM jsonb_array_elements(item.banks) AS bank
    WHERE action = 'allow' AND bank @? '$ ? (@.action == "remove" || @.sealed == true && @.action != "none")';

    IF action IS NULL OR action NOT IN ('allow', 'remove') THEN
        RAISE 'The action must be allow or remove.';
    ELSIF scope IS NULL OR scope NOT IN ('post', 'channel', 'everywhere') THEN
        RAISE 'The scope must be post, channel or everywhere.';
    ELSIF action = 'remove' AND NOT coalesce(
        category = ANY(live_categories()) OR category = item.statement->>'category', false
    ) THEN
        RAISE 'A removal needs a category: one of %.', array_to_string(live_categories(), ', ');
    ELSIF scope <> 'post' AND copies IS NULL THEN
        RAISE 'This post is in no copy group, so the scope must be post.';
    ELSIF scope = 'channel' AND item.channel IS NULL THEN
        RAISE 'This post has no channel, so the scope must be post or everywhere.';
    ELSIF holding_bank IS NOT NULL AND NOT (is_admin AND scope = 'post') THEN
        RAISE 'The bank % holds this picture. Only an admin can allow it, for this post alone.',
            holding_bank;
    END IF;

    -- A decision answers the reports that were shown with it, on the posts that it reaches.
    SELECT array_agg(report.id), bool_or(report.kind = 'appeal' AND report.item_key = item.key)
    INTO answered, appealed
    FROM shown_reports(item) AS report JOIN items AS reported ON reported.key = report.item_key
    WHERE report.id <= coalesce(last_report, report.id) AND (
        reported.key = item.key OR copies = item.copy_group AND (
            scope = 'everywhere' OR scope = 'channel' AND reported.channel = item.channel
        )
    );
    INSERT INTO rulings (
        decided_at, moderator, action, item_key, copy_group, note, scope, channel, category,
        edition, analysis_id, labels, was_flagged, about_words, audit, shown_rules, shown_banks,
        overrides_banks, refused_appeal, token, image, answers_report
    ) VALUES (
        clock_timestamp(), who, action, item.key, copies, nullif(note, ''), scope,
        CASE WHEN scope = 'channel' THEN item.channel END,
        CASE WHEN action = 'remove' THEN category END, item.edition, analysis, labels,
        coalesce(item.fired @? '$[*] ? (!exists(@.shadow))', false),
        -- "own" is how `Fired.about_post` is stored.
        scope = 'post' AND image IS NULL
            AND coalesce(item.fired @> '[{"own": true}]' OR item.text <> '', false),
        item.audit, shown_rules(item, image),
        ARRAY(SELECT bank->>'bank' FROM jsonb_array_elements(item.banks) AS bank WHERE bank->>'action' <> 'none'),
        holding_bank IS NOT NULL, action = 'remove' AND coalesce(appealed, false), token, image,
        EXISTS (SELECT FROM post_reports WHERE id = ANY(answered) AND kind = 'report')
    ) RETURNING * INTO decision;
    UPDATE post_reports SET answered_by = decision.id WHERE id = ANY(answered);
    PERFORM list_pending(decision);
    RETURN decision.id;
END $$;

CREATE OR REPLACE FUNCTION record_undo(who text, decision bigint)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    undone rulings;
BEGIN
    PERFORM pg_advisory_xact_lock({deciding_lock});
    UPDATE rulings SET undone_at = clock_timestamp(), undone_by = who
    WHERE id = decision AND undone_at IS NULL RETURNING * INTO undone;
    IF NOT FOUND THEN
        RAISE 'There is no such decision, or it has been undone.';
    END IF;
    PERFORM list_pending(undone);
    -- Posts that have been edited since may have left the group, and still depend on the decision.
    WITH reopened AS (
        UPDATE post_reports SET answered_by = NULL WHERE answered_by = decision RETURNING item_key
    ), reached AS (
        SELECT item_key FROM reopened
        UNION SELECT key FROM items
        WHERE held_removal @> jsonb_build_object('decisions', jsonb_build_array(decision))
    )
    INSERT INTO pending (item_key, turn) SELECT item_key, row_number() OVER () FROM reached;
END $$;

-- The two functions that users call. They act under the caller's name, with the owner's rights.
CREATE OR REPLACE FUNCTION decide(
    id text, action text, scope text DEFAULT 'post', category text DEFAULT NULL,
    note text DEFAULT NULL, image integer DEFAULT NULL
) RETURNS bigint LANGUAGE sql SECURITY DEFINER AS $$
    SELECT record_decision('sql:' || session_user, id, action, scope, category, note, image => image)
$$;

CREATE OR REPLACE FUNCTION undo(decision bigint) RETURNS void LANGUAGE sql SECURITY DEFINER AS $$
    SELECT record_undo('sql:' || session_user, decision)
$$;

REVOKE ALL ON FUNCTION list_pending, record_decision, record_undo, decide, undo FROM PUBLIC;

-- A caller's temporary tables must not stand in for ours.
DO $$ BEGIN
    EXECUTE format('ALTER FUNCTION decide SET search_path = %I, pg_temp', current_schema);
    EXECUTE format('ALTER FUNCTION undo SET search_path = %I, pg_temp', current_schema);
END $$;
