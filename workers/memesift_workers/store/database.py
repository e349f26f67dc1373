"""Connections, transactions and migrations."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import lru_cache
from pathlib import Path
from typing import Any

import psycopg2
from psycopg2.extensions import make_dsn, parse_dsn
from sqlalchemy import Connection, CursorResult, create_engine, exc, func, inspect, select, text

from memesift_core.errors import Outage, UserError

VERSION_TABLE = "memesift_schema"

_MIGRATIONS = Path(__file__).parent / "migrations"
_LOCK_SPACE = 0x6D656D65
# Without these, a server or a worker that freezes would hold the other up for ever.
_TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 15, "tcp_user_timeout": 60_000}
_SESSION = """
    SET idle_in_transaction_session_timeout = '60s'; SET TIME ZONE 'UTC'; SET jit = off;
    SET random_page_cost = 1.1"""
_RAISED_BY_US = "P0001"

_text = lru_cache(512)(text)


class Lock(IntEnum):
    """Work that only one process may do at a time, across machines."""

    MIGRATING = 1
    GROUPING = 2
    RELAYING = 3
    DECIDING = 4
    """Shared while verdicts are stored.

    A decision or a bank's change, in SQL too, takes it whole.
    """
    COUNTING = 5
    RETRAINING = 6
    PRUNING = 7
    CLAIMING = 8


def lock(connection: Connection, lock: Lock, shared: bool = False) -> None:
    """Wait for the lock, and hold it until the transaction ends."""
    take = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
    connection.execute(select(take(_LOCK_SPACE, int(lock))))


def try_lock(connection: Connection, lock: Lock) -> bool:
    return bool(connection.scalar(select(func.pg_try_advisory_xact_lock(_LOCK_SPACE, int(lock)))))


def sql(connection: Connection, statement: str, **values: Any) -> CursorResult:
    """For what reads better as SQL than as SQLAlchemy's expressions."""
    return connection.execute(_text(statement), values)


def schema_versions(connection: Connection) -> tuple[str | None, str]:
    """The database's and the code's. Raises `UserError` if the database's is the newer."""
    latest, current = max(path.name[:4] for path in (_MIGRATIONS / "versions").glob("*.py")), None
    if inspect(connection).has_table(VERSION_TABLE):
        current = sql(connection, f"SELECT version_num FROM {VERSION_TABLE}").scalar_one()
        if current > latest:
            raise UserError("The database was made by a newer memesift. Upgrade this one.")
    return current, latest


class Database:
    def __init__(self, url: str) -> None:
        try:
            address = make_dsn(None, **_TIMEOUTS | parse_dsn(url))
        except psycopg2.ProgrammingError:
            raise UserError("Write the database address as postgresql://user@host/name.") from None

        def connect() -> psycopg2.extensions.connection:
            connection = psycopg2.connect(address)
            with connection, connection.cursor() as cursor:
                cursor.execute(_SESSION)
            return connection

        self._engine = create_engine(
            "postgresql+psycopg2://",
            creator=connect,
            hide_parameters=True,
            pool_pre_ping=True,
            max_overflow=40,
        )

    @contextmanager
    def begin(self) -> Iterator[Connection]:
        """A transaction. Raises `Outage` for any failure that is the server's."""
        try:
            with self._engine.begin() as connection:
                yield connection
        except exc.DBAPIError as error:
            if getattr(error.orig, "pgcode", None) == _RAISED_BY_US:
                raise UserError(_first_line(error)) from None
            passing = (exc.OperationalError, exc.InterfaceError, exc.InternalError)
            if not (isinstance(error, passing) or error.connection_invalidated):
                raise
            raise Outage(f"Postgres is not answering: {_first_line(error)}") from None

    def migrate(self) -> None:
        """Bring the schema up to date. Safe when several processes start at once."""
        with self.begin() as connection:
            lock(connection, Lock.MIGRATING)
            current, latest = schema_versions(connection)
            if current == latest:
                return
            from alembic import command, config

            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
            try:
                command.upgrade(settings, "head")
            except (exc.ProgrammingError, exc.NotSupportedError) as error:
                raise UserError(f"Cannot set up the database: {_first_line(error)}") from None

    def close(self) -> None:
        self._engine.dispose()


def _first_line(error: exc.DBAPIError) -> str:
    return str(error.orig).strip().partition("\n")[0]
