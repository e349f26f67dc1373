"""Let a post have no picture or several, and keep who made a report."""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE items ADD link text, ADD images jsonb, ADD pictures jsonb,
            ADD answered_reports jsonb, DROP CONSTRAINT items_copy_group_fkey;
        ALTER TABLE rulings ADD image integer, DROP CONSTRAINT rulings_copy_group_fkey;
        ALTER TABLE released ALTER analysis_id DROP NOT NULL, ADD text_group bigint;
        ALTER TABLE parked ALTER downloaded TYPE bytea[]
            USING CASE WHEN downloaded IS NOT NULL THEN ARRAY[downloaded] END;

        ALTER TABLE post_reports ADD reporter text, ADD meta jsonb, ADD announced bigint;
        UPDATE post_reports SET announced = answered_by WHERE answered_by IS NOT NULL;
        SET CONSTRAINTS ALL IMMEDIATE;
        CREATE INDEX post_reports_by_reporter ON post_reports (reporter) WHERE reporter IS NOT NULL;

        CREATE TABLE post_pictures (
            item_key bytea NOT NULL REFERENCES items ON DELETE CASCADE,
            image integer NOT NULL,
            analysis_id bigint NOT NULL REFERENCES analyses,
            copy_group bigint,
            image_sha256 text NOT NULL,
            PRIMARY KEY (item_key, image)
        );
        CREATE INDEX post_pictures_by_analysis ON post_pictures (analysis_id);
        CREATE INDEX post_pictures_by_group ON post_pictures (copy_group);
        CREATE INDEX post_pictures_by_file ON post_pictures (image_sha256);

        CREATE TABLE text_groups (id bigint PRIMARY KEY, wave_key bytea NOT NULL UNIQUE);

        CREATE TABLE early_events (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            post_key bytea NOT NULL,
            found_posts boolean NOT NULL,
            is_delete boolean NOT NULL,
            reporter text,
            topic text NOT NULL,
            partition integer NOT NULL,
            "offset" bigint NOT NULL,
            timestamp_ms bigint NOT NULL,
            digest text NOT NULL,
            message jsonb NOT NULL,
            created_at timestamptz NOT NULL DEFAULT now(),
            UNIQUE (topic, partition, "offset", timestamp_ms)
        );
        CREATE INDEX early_events_by_post ON early_events (post_key);
        CREATE INDEX early_events_by_age ON early_events (created_at);

        -- These get an argument for the picture.
        DROP FUNCTION IF EXISTS decide, record_decision, shown_rules""")
