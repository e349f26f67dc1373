-- How Postgres stores and plans for the tables, where `tables.py` has no way to say it.

-- These values are compressed already.
ALTER TABLE previews ALTER jpeg SET STORAGE EXTERNAL;
ALTER TABLE bundle_files ALTER content SET STORAGE EXTERNAL;

-- A copy group's row stays in one piece, so that a lookup reads one page for it.
ALTER TABLE copy_groups ALTER vector SET STORAGE MAIN, ALTER template_vector SET STORAGE MAIN,
    SET (toast_tuple_target = 4000);

CREATE STATISTICS IF NOT EXISTS items_emotions ON (labels->'emotion'->>'label') FROM items;
