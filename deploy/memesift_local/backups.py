"""Write a home's database to one file, and fill an empty database from such a file."""

import re
import shutil
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryFile
from typing import IO

from memesift_core.errors import UserError
from memesift_local import downloads, postgres
from memesift_local.command import Command
from memesift_local.home import Home
from memesift_local.store import opened
from memesift_workers.store import restores, schema
from memesift_workers.store.database import sql


def back_up(home: Home, file: Path) -> None:
    """Write the backup for its owner alone. The file appears only once it is whole."""
    draft = file.resolve().with_name(f"{file.name}.draft")
    try:
        draft.touch(0o600)
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}.") from None
    try:
        with opened(home) as database:
            if database.shares_sessions():
                cause = "pg_dump would leave its settings in the pooler's sessions, and break them."
                raise UserError(f"{cause} For a backup, name Postgres in MEMESIFT_DATABASE_URL.")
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
            has_roles = sql(connection, "SELECT to_regrole('memesift_moderator')").scalar()
        _load(home, file, with_grants=bool(has_roles))
        schema.migrate(database)
        with database.begin() as connection:
            restores.record(connection)


def _load(home: Home, file: Path, with_grants: bool) -> None:
    """Pass the backup's SQL to `psql`, as one transaction that only its last line commits.

    `pg_restore` cannot connect by itself, because its first statements do not suit every server.
    """
    # Only an extension's owner may comment on it. `migrate` writes our one comment again.
    options = ["--single-transaction", "--no-owner", "--no-comments", "--file=-"]
    options += ["--no-tablespaces", "--no-table-access-method"]
    options += [] if with_grants else ["--no-privileges"]
    unpack = Command([downloads.postgres_bin() / "pg_restore", *options, file.resolve()], home.path)
    strict = ("--no-psqlrc", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse")
    execute = postgres.client(home, "psql", *strict)
    with TemporaryFile() as unpack_errors, TemporaryFile() as execute_errors:
        with (
            unpack.start(DEVNULL, PIPE, unpack_errors.fileno()) as source,
            suppress(BrokenPipeError),  # psql has stopped at an error, which is reported below
            execute.start(PIPE, DEVNULL, execute_errors.fileno()) as target,
        ):
            assert source.stdout and target.stdin
            _copy_script(source.stdout, target.stdin)
        for command, process, errors in (
            (execute, target, execute_errors),
            (unpack, source, unpack_errors),
        ):
            errors.seek(0)
            command.check(process, errors.read())


def _copy_script(source: IO[bytes], target: IO[bytes]) -> None:
    """Copy a dump's SQL, with the settings at its head made fit for Postgres 16 and for poolers."""
    for line in source:
        if not line.startswith(b"SET transaction_timeout"):  # it came with Postgres 17
            local = re.sub(rb"^SET ", b"SET LOCAL ", line)
            target.write(local.replace(b"'search_path', '', false", b"'search_path', '', true"))
        if line.startswith(b"-- Name: "):
            break
    shutil.copyfileobj(source, target)
