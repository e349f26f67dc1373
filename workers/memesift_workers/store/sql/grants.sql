DO $$ BEGIN
    GRANT SELECT ON memes, scanned_memes, flagged_memes, posts, meme_groups, decisions, history,
        reports TO memesift_reader;
    GRANT EXECUTE ON FUNCTION decide, undo TO memesift_moderator;
EXCEPTION WHEN undefined_object THEN NULL;  -- our own role may not create the two roles
END $$;
