-- Roles belong to the whole server, so a backup holds the grants to them but not the roles.
DO $$ BEGIN
    IF to_regrole('memesift_reader') IS NULL THEN CREATE ROLE memesift_reader; END IF;
    IF to_regrole('memesift_moderator') IS NULL THEN
        CREATE ROLE memesift_moderator IN ROLE memesift_reader;
    END IF;
EXCEPTION WHEN insufficient_privilege THEN NULL;  -- the manual says how to make them by hand
END $$;
