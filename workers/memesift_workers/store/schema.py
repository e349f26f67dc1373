"""Bring a database up to date: migrate its tables, then install the files in `sql/`."""

import hashlib
import re
from pathlib import Path

from sqlalchemy import Connection, exc, inspect

from memesift_core.errors import UserError
from memesift_workers.domain.decisions import CATEGORIES
from memesift_workers.store.database import Database, first_line, sql
from memesift_workers.store.locks import LOCK_SPACE, Lock, lock

_VERSION_TABLE = "memesift_schema"
_HERE = Path(__file__).parent
_MIGRATIONS = _HERE / "migrations"
_SQL_FILES = ("storage", "internal", "views", "decisions", "roles", "grants")
# What the files in `sql/` name in braces.
_PLACEHOLDERS = {
    "deciding_lock": f"{LOCK_SPACE}, {int(Lock.DECIDING)}",
    "categories": ", ".join(f"'{name}'" for name in CATEGORIES),
    "verdict_columns": """1 AS schema, id, post_id, revision, decided_at, source, status, error,
        image_sha256, caption, unread_lines, labels, risk, action, action <> 'allow' AS flagged,
        reasons, copy_group, family, model_version, policy_version, author, channel,
        created_time AS created_at, meta, text""",
    "later_verdict_columns": "link, images, language, statement",
}


def migrate(database: Database) -> None:
    """Bring the schema up to date. Several processes may call this at once."""
    script = "".join(map(_read_sql, _SQL_FILES))
    # The version table's comment says which text of `sql/` is installed.
    digest = hashlib.sha256(script.encode()).hexdigest()
    with database.begin() as connection:
        lock(connection, Lock.MIGRATING)
        current, latest = revisions(connection)
        installed = "SELECT obj_description(to_regclass(:table), 'pg_class')"
        if (
            current == latest
            and sql(connection, installed, table=_VERSION_TABLE).scalar() == digest
        ):
            return
        try:
            _upgrade_tables(connection)
            _run(connection, f"{script} COMMENT ON TABLE {_VERSION_TABLE} IS '{digest}'")
        except (exc.ProgrammingError, exc.NotSupportedError) as error:
            raise UserError(f"Cannot set up the database: {first_line(error)}") from None


def revisions(connection: Connection) -> tuple[str | None, str]:
    """Return the database's revision and the code's. Raises `UserError` if the code's is older."""
    latest, current = max(path.name[:4] for path in (_MIGRATIONS / "versions").glob("*.py")), None
    if inspect(connection).has_table(_VERSION_TABLE):
        current = sql(connection, f"SELECT version_num FROM {_VERSION_TABLE}").scalar_one()
        if current > latest:
            raise UserError("The database was made by a newer memesift. Upgrade this one.")
    return current, latest


def create_roles(connection: Connection) -> None:
    _run(connection, _read_sql("roles"))


def server_versions(connection: Connection) -> tuple[int, str]:
    """Return Postgres's major version, and the version of pgvector that it offers or "0"."""
    offered = "SELECT default_version FROM pg_available_extensions WHERE name = 'vector'"
    number = int(sql(connection, "SHOW server_version_num").scalar_one())
    return number // 10_000, sql(connection, offered).scalar() or "0"


def _upgrade_tables(connection: Connection) -> None:
    from alembic import command, config  # slow to import, and seldom needed

    settings = config.Config(attributes={"connection": connection, "version_table": _VERSION_TABLE})
    settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(settings, "head")


def _read_sql(name: str) -> str:
    text = (_HERE / "sql" / f"{name}.sql").read_text("utf-8")
    return re.sub(r"\{(\w+)\}", lambda found: _PLACEHOLDERS[found[1]], text)


def _run(connection: Connection, script: str) -> None:
    connection.exec_driver_sql(script, execution_options={"no_parameters": True})
