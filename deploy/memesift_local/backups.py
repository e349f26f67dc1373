"""Write a home's database to one file, and fill an empty database from such a file."""

from pathlib import Path

from memesift_core.errors import UserError
from memesift_local import postgres
from memesift_local.home import Home
from memesift_local.store import opened
from memesift_workers.store import restores, schema


def back_up(home: Home, file: Path) -> None:
    """Write the backup for its owner alone. The file appears only once it is whole."""
    draft = file.resolve().with_name(f"{file.name}.draft")
    try:
        draft.touch(0o600)
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}.") from None
    try:
        with opened(home):
            options = ("--format=custom", "--compress=lz4", f"--file={draft}")
            postgres.client(home, "pg_dump", *options).run()
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def restore(home: Home, file: Path) -> None:
    """Restore a backup of this release or an earlier one, and migrate it."""
    if not file.is_file():
        raise UserError(f"There is no file {file}.")
    with opened(home, migrate=False) as database:
        with database.begin() as connection:
            if schema.revisions(connection)[0]:
                cure = "Restore into a new home, or an empty database."
                raise UserError(f"The database is in use. {cure}")
            schema.create_roles(connection)
        options = ("--single-transaction", "--no-owner", str(file.resolve()))
        postgres.client(home, "pg_restore", *options).run()
        schema.migrate(database)
        with database.begin() as connection:
            restores.record(connection)
