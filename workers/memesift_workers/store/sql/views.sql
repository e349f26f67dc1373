-- The views that users query. A user's own views may depend on them, so they are replaced and never
-- dropped, and a new column goes at the end.

CREATE OR REPLACE VIEW memes AS
SELECT {verdict_columns}, {later_verdict_columns} FROM items WHERE origin = 'stream';

CREATE OR REPLACE VIEW scanned_memes AS
SELECT {verdict_columns}, {later_verdict_columns} FROM items WHERE origin = 'scan';

CREATE OR REPLACE VIEW flagged_memes AS
SELECT {verdict_columns}, card IS NOT NULL AS pending, {later_verdict_columns}
FROM items WHERE origin = 'stream' AND action <> 'allow';

CREATE OR REPLACE VIEW posts AS
SELECT post_id,
    CASE WHEN bool_or(action = 'remove') THEN 'remove'
        WHEN bool_or(action = 'review') THEN 'review' ELSE 'allow' END AS action,
    bool_or(action <> 'allow') AS flagged,
    sum(coalesce(jsonb_array_length(images), 1)) AS pictures, max(decided_at) AS decided_at
FROM items WHERE origin = 'stream' AND post_id IS NOT NULL GROUP BY post_id;

CREATE OR REPLACE VIEW meme_groups AS
SELECT copy_group, family, size, flagged, caption, first_seen_at, last_seen_at,
    round(growth * exp(greatest(extract(epoch FROM last_seen_at - now()) / 3600, -50)))::bigint
        AS growth,
    (SELECT max(original) FROM variants WHERE variant = copy_group) AS variant_of
FROM group_counts LEFT JOIN copy_groups ON id = copy_group WHERE size > 0;

CREATE OR REPLACE VIEW decisions AS
SELECT rulings.id AS decision, rulings.decided_at, moderator, rulings.action, items.id,
    rulings.copy_group, note, scope, rulings.channel, category, rulings.labels, rulings.audit,
    undone_at, undone_by, image
FROM rulings LEFT JOIN items ON items.key = item_key;

CREATE OR REPLACE VIEW history AS
SELECT nullif(items.id, '') AS id, at, event, post_events.revision, post_events.status,
    post_events.action, post_events.source, category, post_events.reasons, post_events.copy_group,
    moderator, decision, scope, post_events.caption, post_events.text, note, post_id, author,
    channel
FROM post_events JOIN items ON items.key = item_key WHERE origin <> 'scan';

CREATE OR REPLACE VIEW reports AS
SELECT post_reports.id AS report, nullif(items.id, '') AS id, kind, reason, received_at,
    answered_by IS NULL AND NOT void AS open, answered_by AS decision, rulings.action AS outcome,
    rulings.decided_at AS answered_at, reporter, post_reports.meta
FROM post_reports JOIN items ON items.key = post_reports.item_key
LEFT JOIN rulings ON rulings.id = answered_by WHERE origin <> 'scan';
