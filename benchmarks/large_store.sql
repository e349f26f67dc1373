-- The posts of `large_store.py`, and everything that is written with a post. The analyses are there
-- already, and the temporary table `halves` holds the halves of their captions.

-- Every tenth post is in the wave, which is group 1. The others have a group each. Of every twenty,
-- one is text alone, one has two pictures and one has a text under its picture.
CREATE TEMPORARY VIEW planned AS
SELECT n, own, score, at, key, code, text_only, several, text_only OR n % 20 = 7 AS has_text,
    CASE WHEN text_only THEN {posts} + n ELSE own END AS copy_group,
    CASE WHEN own = 1 THEN 'review' WHEN score > 0.985 THEN 'remove'
        WHEN score > 0.945 THEN 'review' ELSE 'allow' END AS action,
    own <> 1 AND (score > 0.995 OR n % 50 = 9 AND score <= 0.945) AS decided
FROM generate_series(1, {posts}) AS n,
LATERAL (SELECT CASE WHEN n % 10 = 0 THEN 1 ELSE n - n / 10 END AS own) AS chosen,
LATERAL (
    SELECT (abs(hashint4(own)) % 1000) / 1000.0 AS score, n % 20 = 3 AS text_only,
        n % 20 = 5 AS several, (ARRAY['hate', 'abuse', 'harm'])[1 + own % 3] AS code,
        now() - interval '6 days' * (1 - n::float / {posts}) AS at,
        sha256(convert_to('stream:stored-' || n, 'UTF8')) AS key
) AS drawn;

INSERT INTO items (
    key, origin, id, revision, decided_at, first_seen_at, analysis_id, open_reports, post_id, author,
    channel, source, status, image_sha256, caption, unread_lines, text, labels, risk, action, reasons,
    copy_group, family, model_version, policy_version, context, card, urgency, author_key, post_key,
    language, images, pictures
) SELECT key, 'stream', 'stored-' || n, 1 + decided::int, at, at, shown.id, '{}', 'post-' || n / 2,
    'author-' || n % 50000, 'channel-' || n % 997,
    CASE WHEN decided THEN 'moderator' ELSE 'policy' END, 'ok', shown.image_sha256, shown.caption,
    0, CASE WHEN has_text THEN halves.text END,
    coalesce(shown.labels, '{}'), scores, action,
    CASE WHEN action = 'allow' THEN '[]' ELSE jsonb_build_array(
        jsonb_build_object('code', code, 'rule', code, 'message', 'Made up for a benchmark.')
    ) END,
    planned.copy_group, shown.family, '', '', context,
    CASE WHEN action = 'review' THEN 'group-' || planned.copy_group END,
    (action = 'review')::int * score, sha256(convert_to('author-' || n % 50000, 'UTF8')),
    sha256(convert_to('post-' || n / 2, 'UTF8')), CASE WHEN n % 7 = 0 THEN 'es' ELSE 'en' END,
    CASE WHEN text_only THEN '[]' WHEN several THEN (
        SELECT jsonb_agg(jsonb_build_object(
            'image_sha256', image_sha256, 'caption', caption, 'unread_lines', 0, 'labels', labels,
            'risk', scores, 'reasons', '[]'::jsonb, 'copy_group', copy_group, 'family', family
        ) ORDER BY id DESC) FROM analyses WHERE id IN (own, own - 1)
    ) END,
    CASE WHEN several THEN jsonb_build_array(
        jsonb_build_object('analysis_id', own, 'context', context),
        jsonb_build_object('analysis_id', own - 1, 'context', context)
    ) END
FROM planned JOIN halves ON halves.id = n % {halves}
LEFT JOIN LATERAL (
    SELECT id, image_sha256, caption, labels, family FROM analyses WHERE id = own AND NOT text_only
    OFFSET 0
) AS shown ON true,
LATERAL (
    SELECT jsonb_build_object(
        'hate', round(power(score::float, 12)::numeric, 4), 'abuse', 0.1,
        'harm', 0.1 * (NOT text_only)::int
    ) AS scores OFFSET 0
) AS scored,
LATERAL (SELECT jsonb_build_object('meme_risk', scores) AS context) AS known;

INSERT INTO post_pictures
SELECT key, image, analyses.id, analyses.copy_group, image_sha256
FROM planned, generate_series(0, 1) AS image, analyses WHERE several AND analyses.id = own - image;
INSERT INTO text_groups SELECT copy_group, key FROM planned WHERE text_only;
SELECT setval('copy_groups_id_seq', 2 * {posts});

-- One post in forty was decided by a moderator, and has two revisions.
INSERT INTO post_history (
    at, item_key, event, revision, status, action, source, category, reasons, copy_group,
    author_key, first_seen_at, emotion, risk, caption, text, text_only, change
) SELECT least(now(), decided_at + (nth - 1) * interval '20 minutes'), key, 'verdict', nth, status,
    step.action, CASE WHEN nth = revision THEN source ELSE 'policy' END,
    CASE WHEN step.action = 'remove' THEN reasons->0->>'code' END, '{}', copy_group, author_key,
    first_seen_at, labels->'emotion'->>'label', risk, CASE WHEN nth = 1 THEN caption END,
    CASE WHEN nth = 1 THEN text END, analysis_id IS NULL,
    CASE WHEN step.action = 'remove' THEN 'removed' END
FROM items, LATERAL generate_series(1, revision) AS nth,
LATERAL (SELECT CASE WHEN nth = revision THEN action ELSE 'review' END AS action) AS step;
INSERT INTO rulings (decided_at, moderator, action, item_key, copy_group, category, analysis_id)
SELECT least(now(), at + interval '20 minutes'), 'moderator-' || n % 9, action, key, copy_group,
    CASE WHEN action = 'remove' THEN code END, CASE WHEN NOT text_only THEN own END
FROM planned WHERE decided;

-- Half of the decisions answered a report or an appeal. A tenth of the cards have an open report.
INSERT INTO post_reports (item_key, digest, timestamp_ms, kind, received_at, answered_by, announced)
SELECT item_key, '', 0, CASE WHEN id % 10 = 0 THEN 'appeal' ELSE 'report' END,
    decided_at - id % 19 * interval '1 minute', id, id
FROM rulings WHERE id % 2 = 0;
WITH reported AS (
    UPDATE items SET open_reports = '{report}',
        reasons = reasons || '{"code": "reported", "message": "Someone reported this post."}'
    WHERE key IN (SELECT key FROM planned WHERE action = 'review' AND own % 10 = 4)
    RETURNING key, first_seen_at
) INSERT INTO post_reports (item_key, digest, timestamp_ms, kind, reason, received_at)
SELECT key, '', 0, 'report', 'Made up for a benchmark.', first_seen_at FROM reported;

INSERT INTO group_counts
SELECT shown, count(*), count(*) FILTER (WHERE action <> 'allow'), min(at), max(at), count(*) / 144
FROM planned, LATERAL generate_series(copy_group - several::int, copy_group) AS shown
GROUP BY 1 ORDER BY 1;
INSERT INTO cards (id, waiting, urgency)
SELECT card, count(*), max(urgency) FROM items WHERE card > '' GROUP BY 1;
INSERT INTO tallies (hour, action, emotion, posts, scored, pictured, hate, abuse, harm)
SELECT date_trunc('hour', first_seen_at), action, coalesce(labels->'emotion'->>'label', ''),
    count(*), count(*), count(analysis_id), sum((risk->>'hate')::float), count(*) / 10.0,
    count(analysis_id) / 10.0
FROM items GROUP BY 1, 2, 3;
INSERT INTO feed (key, value) SELECT 'stored-' || n, '{}' FROM planned WHERE n % 10 = 7;

-- The search index, as `store/search_index.py` would write it.
CREATE TEMPORARY TABLE pieces AS
SELECT n, key, kind, image, piece.copy_group, said,
    substr(sha256(convert_to(
        concat(kind, ':0:', piece.copy_group, ':', CASE kind
            WHEN 'author' THEN 'author-' || said WHEN 'text' THEN first.text
            ELSE first.text || ' ' || second.text END), 'UTF8'
    )), 1, 16) AS digest
FROM planned CROSS JOIN LATERAL (VALUES
    ('author', NULL, NULL, n % 50000, true), ('text', NULL, copy_group, n % {halves}, has_text),
    ('caption', CASE WHEN several THEN 0 END, own, own, NOT text_only),
    ('caption', 1, own - 1, own - 1, several)
) AS piece (kind, image, copy_group, said, is_there)
JOIN halves AS first ON first.id = said % {halves}
JOIN halves AS second ON second.id = (said + 7 * (said / {halves}) + 3) % {halves} WHERE is_there;
INSERT INTO search_links SELECT digest, key, image FROM pieces ORDER BY digest, key;
INSERT INTO search_entries (digest, kind, scanned, copy_group, words, posts)
SELECT digest, kind, false, copy_group, CASE kind
    WHEN 'author' THEN CAST('author:1A ' || said || ':2A' AS tsvector) WHEN 'text' THEN first.words
    ELSE first.words || second.words END, posts
FROM (
    SELECT digest, min(kind) AS kind, min(copy_group) AS copy_group, min(said) AS said,
        min(n) AS n, count(*) AS posts
    FROM pieces GROUP BY 1
) AS entry JOIN halves AS first ON first.id = said % {halves}
JOIN halves AS second ON second.id = (said + 7 * (said / {halves}) + 3) % {halves} ORDER BY n;
