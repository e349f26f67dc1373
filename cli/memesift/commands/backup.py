from pathlib import Path

from memesift.connect import opened, this_home
from memesift_core.errors import UserError
from memesift_local import postgres
from memesift_workers.store.database import sql

# A backup holds the grants to these, and not the roles, which belong to the whole server.
_ROLES = """DO $$ BEGIN
    IF to_regrole('memesift_reader') IS NULL THEN CREATE ROLE memesift_reader; END IF;
    IF to_regrole('memesift_moderator') IS NULL THEN
        CREATE ROLE memesift_moderator IN ROLE memesift_reader;
    END IF;
END $$"""


def back_up(file: Path) -> None:
    home, draft = this_home(), file.resolve().with_name(f"{file.name}.draft")
    try:
        draft.touch(0o600)
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}.") from None
    try:
        with opened(home):
            postgres.client(
                home, "pg_dump", "--format=custom", "--compress=lz4", f"--file={draft}"
            ).run()
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
    print(f"Wrote {file}. It holds captions, previews and password hashes, so keep it private.")


def restore(file: Path) -> None:
    if not file.is_file():
        raise UserError(f"There is no file {file}.")
    home = this_home()
    with opened(home, migrate=False) as database:
        with database.begin() as connection:
            if sql(connection, "SELECT to_regclass('items')").scalar():
                raise UserError(
                    "The database is in use. Restore into a new home, or an empty database."
                )
            sql(connection, _ROLES)
        postgres.client(
            home, "pg_restore", "--single-transaction", "--no-owner", str(file.resolve())
        ).run()
        database.migrate()
    print("Restored.")
