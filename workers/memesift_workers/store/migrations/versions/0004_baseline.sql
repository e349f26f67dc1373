CREATE EXTENSION IF NOT EXISTS vector;

CREATE TABLE items (
    key bytea NOT NULL,
    origin text NOT NULL,
    id text NOT NULL,
    revision integer NOT NULL,
    decided_at timestamptz NOT NULL,
    first_seen_at timestamptz NOT NULL DEFAULT now(),
    mark jsonb,
    text text,
    analysis_id bigint,
    open_reports text[] NOT NULL,
    created_time timestamptz,
    created_at jsonb,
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
    copy_group bigint,
    family bigint,
    model_version text,
    policy_version text,
    edition integer NOT NULL DEFAULT 1,
    context jsonb,
    fired jsonb,
    banks jsonb,
    audit boolean NOT NULL DEFAULT false,
    card text,
    urgency real NOT NULL DEFAULT 0,
    author_key bytea,
    CHECK (origin IN ('stream', 'scan', 'erased', 'pruned')),
    PRIMARY KEY (key)
);
CREATE INDEX items_analysis_id_idx ON items (analysis_id);
CREATE INDEX items_author_idx ON items (author) WHERE action = 'remove';
CREATE INDEX items_author_key_idx ON items (author_key) WHERE author_key IS NOT NULL;
CREATE INDEX items_by_age ON items (first_seen_at) WHERE origin IN ('stream', 'scan');
CREATE INDEX items_card_urgency_idx ON items (card, urgency) WHERE card IS NOT NULL;
CREATE INDEX items_channel_card_idx ON items (channel, card) WHERE card IS NOT NULL;
CREATE INDEX items_copy_group_channel_idx ON items (copy_group, channel);
CREATE INDEX items_decided_at_idx ON items (decided_at);
CREATE INDEX items_expr_card_idx ON items ((labels->'emotion'->>'label'), card)
    WHERE card IS NOT NULL;
CREATE INDEX items_family_idx ON items (family);
CREATE INDEX items_first_seen_at_idx1 ON items (first_seen_at) WHERE audit;
CREATE INDEX items_flagged ON items (decided_at) WHERE action <> 'allow';
CREATE INDEX items_id_idx ON items USING hash (id);
CREATE INDEX items_image_sha256_idx ON items (image_sha256) WHERE card IS NOT NULL;
CREATE INDEX items_post_id_idx ON items (post_id) WHERE post_id IS NOT NULL;
CREATE INDEX items_reasons_idx ON items USING gin (reasons jsonb_path_ops) WHERE card IS NOT NULL;
CREATE INDEX items_scanned ON items (first_seen_at) WHERE origin = 'scan';

CREATE TABLE reports (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_key bytea NOT NULL,
    digest text NOT NULL,
    timestamp_ms bigint NOT NULL,
    kind text NOT NULL,
    reason text,
    received_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    void boolean NOT NULL DEFAULT false,
    UNIQUE (item_key, digest, timestamp_ms)
);

CREATE TABLE rulings (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    decided_at timestamptz NOT NULL DEFAULT now(),
    moderator text NOT NULL,
    action text NOT NULL,
    item_key bytea,
    copy_group bigint,
    note text,
    scope text NOT NULL DEFAULT 'post',
    channel text,
    category text,
    edition integer NOT NULL DEFAULT 1,
    analysis_id bigint,
    labels jsonb,
    was_flagged boolean NOT NULL DEFAULT true,
    about_words boolean NOT NULL DEFAULT false,
    audit boolean NOT NULL DEFAULT false,
    undone_at timestamptz,
    undone_by text
);
CREATE INDEX rulings_analysis_id_idx ON rulings (analysis_id);
CREATE INDEX rulings_copy_group_idx ON rulings (copy_group);
CREATE INDEX rulings_decided_at_idx ON rulings (decided_at);
CREATE INDEX rulings_item_key_idx ON rulings (item_key);

CREATE TABLE stale (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_key bytea NOT NULL
);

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
    copy_group bigint,
    family bigint,
    created_at timestamptz NOT NULL DEFAULT now(),
    lines jsonb,
    margin text NOT NULL DEFAULT '',
    margin_risk jsonb NOT NULL DEFAULT '{}',
    hashes bytea[] NOT NULL DEFAULT '{}',
    template text,
    template_vector halfvec,
    base_version text,
    base_scores real[],
    UNIQUE (image_sha256, reader, model_version)
);
CREATE INDEX analyses_copy_group_id_idx ON analyses (copy_group, id);
CREATE INDEX analyses_family_idx ON analyses (family);
CREATE INDEX analyses_words ON analyses USING gin (to_tsvector('english', caption));

CREATE TABLE previews (
    image_sha256 text NOT NULL,
    jpeg bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (image_sha256)
);
CREATE INDEX previews_created_at_idx ON previews (created_at);

CREATE TABLE released (
    analysis_id bigint NOT NULL
);

CREATE TABLE copy_groups (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    family bigint NOT NULL,
    fingerprint text NOT NULL,
    vector halfvec NOT NULL,
    template text,
    template_vector halfvec,
    caption text,
    lines jsonb,
    unread boolean NOT NULL DEFAULT false,
    image_sha256 text
);
CREATE INDEX copy_groups_family_id_idx ON copy_groups (family, id);

CREATE TABLE group_keys (
    key bigint NOT NULL,
    copy_group bigint NOT NULL
);
CREATE INDEX group_keys_by_key ON group_keys (key, copy_group);

CREATE TABLE variants (
    original bigint NOT NULL,
    variant bigint NOT NULL,
    PRIMARY KEY (variant, original)
);
CREATE INDEX variants_original_idx ON variants (original);

CREATE TABLE families (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    template text,
    vector halfvec(256)
);
CREATE INDEX families_near ON families USING hnsw (vector halfvec_ip_ops);

CREATE TABLE cards (
    id text NOT NULL,
    waiting bigint NOT NULL,
    urgency real NOT NULL,
    rank double precision GENERATED ALWAYS AS (urgency + 0.15 * log(greatest(waiting, 1))) STORED,
    claimed_by text,
    claimed_until timestamptz,
    PRIMARY KEY (id)
);
CREATE INDEX cards_claimed_by_idx ON cards (claimed_by) WHERE claimed_by IS NOT NULL;
CREATE INDEX cards_rank_id_idx ON cards (rank DESC, id);

CREATE TABLE group_counts (
    copy_group bigint NOT NULL,
    size bigint NOT NULL,
    flagged bigint NOT NULL,
    first_seen_at timestamptz NOT NULL,
    last_seen_at timestamptz NOT NULL,
    growth double precision NOT NULL,
    PRIMARY KEY (copy_group)
);
CREATE INDEX group_counts_last_seen_at_idx ON group_counts (last_seen_at) WHERE size > 1;
CREATE INDEX group_counts_size_idx ON group_counts (size);

CREATE TABLE tallies (
    hour timestamptz NOT NULL,
    action text NOT NULL,
    emotion text NOT NULL,
    posts bigint NOT NULL,
    hate double precision NOT NULL,
    abuse double precision NOT NULL,
    harm double precision NOT NULL,
    PRIMARY KEY (hour, action, emotion)
);

CREATE TABLE daily_counts (
    name text NOT NULL,
    day date NOT NULL,
    count bigint NOT NULL,
    PRIMARY KEY (name, day)
);

CREATE TABLE outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    topic text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE feed (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key text NOT NULL,
    value text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX feed_created_at_idx ON feed (created_at);
CREATE INDEX feed_key_idx ON feed USING hash (key);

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
CREATE INDEX dead_letters_created_at_idx ON dead_letters (created_at);
CREATE INDEX dead_letters_item_key_idx ON dead_letters (item_key);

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

CREATE TABLE banks (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    action text NOT NULL,
    sealed boolean NOT NULL,
    size bigint NOT NULL DEFAULT 0,
    changed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    UNIQUE (name)
);

CREATE TABLE bank_hashes (
    bank bigint NOT NULL,
    hash bytea NOT NULL,
    added_at timestamptz NOT NULL,
    note text,
    PRIMARY KEY (bank, hash)
);

CREATE TABLE policies (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    version text NOT NULL,
    source text NOT NULL,
    applied_by text NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    rolled_back_at timestamptz
);

CREATE TABLE bundles (
    version text NOT NULL,
    manifest text NOT NULL,
    added_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (version)
);

CREATE TABLE bundle_files (
    sha256 text NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (sha256)
);

CREATE TABLE promotions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    version text NOT NULL,
    alone boolean NOT NULL,
    promoted_by text NOT NULL,
    promoted_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    rolled_back_at timestamptz
);

CREATE TABLE retrainings (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    last_ruling bigint NOT NULL,
    outcome text NOT NULL,
    summary text NOT NULL,
    version text,
    report text
);

CREATE TABLE users (
    name text NOT NULL,
    role text NOT NULL,
    password_hash text,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (name)
);

CREATE TABLE tokens (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sha256 bytea NOT NULL,
    name text NOT NULL,
    kind text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    expires_at timestamptz,
    UNIQUE (sha256)
);

CREATE TABLE console_secret (
    secret uuid
);
INSERT INTO console_secret VALUES (gen_random_uuid());

ALTER TABLE analyses ADD FOREIGN KEY (copy_group) REFERENCES copy_groups;
ALTER TABLE analyses ADD FOREIGN KEY (family) REFERENCES families;
ALTER TABLE bank_hashes ADD FOREIGN KEY (bank) REFERENCES banks ON DELETE CASCADE;
ALTER TABLE copy_groups ADD FOREIGN KEY (family) REFERENCES families;
ALTER TABLE items ADD FOREIGN KEY (analysis_id) REFERENCES analyses;
ALTER TABLE items ADD FOREIGN KEY (copy_group) REFERENCES copy_groups;
ALTER TABLE items ADD FOREIGN KEY (family) REFERENCES families;
ALTER TABLE rulings ADD FOREIGN KEY (item_key) REFERENCES items;
ALTER TABLE rulings ADD FOREIGN KEY (copy_group) REFERENCES copy_groups;
ALTER TABLE rulings ADD FOREIGN KEY (analysis_id) REFERENCES analyses;
ALTER TABLE variants ADD FOREIGN KEY (original) REFERENCES copy_groups;
ALTER TABLE variants ADD FOREIGN KEY (variant) REFERENCES copy_groups;
ALTER TABLE promotions ADD FOREIGN KEY (version) REFERENCES bundles;
ALTER TABLE reports ADD FOREIGN KEY (item_key) REFERENCES items DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE tokens ADD FOREIGN KEY (name) REFERENCES users ON DELETE CASCADE;
