"""Connections and transactions."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from typing import Any

import psycopg2
from psycopg2.errorcodes import READ_ONLY_SQL_TRANSACTION
from psycopg2.extensions import make_dsn, parse_dsn
from sqlalchemy import Connection, CursorResult, create_engine, exc, text

from memesift_core.errors import Outage, UserError

# Without these, a server or a worker that freezes would hold the other up for ever.
_TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 15, "tcp_user_timeout": 60_000}
# Each transaction sets these for itself, because a pooler may give it any server connection.
_SETTINGS = """
    SET LOCAL idle_in_transaction_session_timeout = '60s'; SET LOCAL TIME ZONE 'UTC';
    SET LOCAL jit = off; SET LOCAL random_page_cost = 1.1"""
_RAISED_BY_US = "P0001"

_text = lru_cache(512)(text)


def sql(connection: Connection, statement: str, **values: Any) -> CursorResult:
    """Run a statement that reads better as SQL than as SQLAlchemy's expressions."""
    return connection.execute(_text(statement), values)


def delete_older(connection: Connection, table: str, days: float, limit: int) -> int:
    """Delete some of a table's rows that were created over `days` ago. Return their count."""
    old = f"SELECT id FROM {table} WHERE created_at < now() - :days * interval '1 day' LIMIT :n"
    return sql(connection, f"DELETE FROM {table} WHERE id IN ({old})", days=days, n=limit).rowcount


def require_writable(connection: Connection) -> None:
    """Fail as a write would if Postgres is read-only, but write nothing."""
    sql(connection, "DELETE FROM outbox WHERE false")


def require_durable(connection: Connection) -> None:
    """Make this transaction's commit wait for the disk, even if the server's default does not."""
    hasty = "current_setting('synchronous_commit') = 'off'"
    sql(connection, f"SELECT set_config('synchronous_commit', 'on', true) WHERE {hasty}")


def now_ms(connection: Connection) -> int:
    """Return the Unix time in milliseconds by Postgres's clock, which every process shares."""
    query = "SELECT CAST(floor(extract(epoch FROM clock_timestamp()) * 1000) AS bigint)"
    return sql(connection, query).scalar_one()


class Database:
    """A pool of connections to Postgres, or to a pooler in front of it."""

    def __init__(self, url: str) -> None:
        try:
            given = parse_dsn(url)
        except psycopg2.ProgrammingError:
            raise UserError("Write the database address as postgresql://user@host/name.") from None
        # Of several hosts, libpq would take the first that answers, even a standby.
        primary = {"target_session_attrs": "read-write"} if "," in given.get("host", "") else {}
        self._connect = partial(psycopg2.connect, make_dsn(None, **_TIMEOUTS | primary | given))
        self._engine = create_engine(
            "postgresql+psycopg2://", creator=self._connect, hide_parameters=True, max_overflow=40
        )

    @contextmanager
    def begin(self) -> Iterator[Connection]:
        """Open a transaction. Raises `Outage` for any failure that is the server's."""
        try:
            with self._start_transaction() as connection:
                try:
                    yield connection
                except exc.DBAPIError as error:
                    if _code(error) == READ_ONLY_SQL_TRANSACTION:
                        # These connections may stay read-only after a failover. Closing one inside
                        # its transaction makes a pooler drop its server connection too.
                        connection.invalidate()
                        self._engine.dispose()
                    raise
                connection.commit()
        except exc.DBAPIError as error:
            if _code(error) == _RAISED_BY_US:
                raise UserError(first_line(error)) from None
            passing = (exc.OperationalError, exc.InterfaceError, exc.InternalError)
            if not (isinstance(error, passing) or error.connection_invalidated):
                raise
            is_read_only = _code(error) == READ_ONLY_SQL_TRANSACTION
            fault = "is read-only" if is_read_only else "is not answering"
            raise Outage(f"Postgres {fault}: {first_line(error)}") from None

    def _start_transaction(self, may_retry: bool = True) -> Connection:
        """Take a connection and apply the settings, which also serves as the pool's ping."""
        connection = self._engine.connect()
        try:
            connection.exec_driver_sql(_SETTINGS)
        except BaseException as error:
            connection.close()
            if may_retry and isinstance(error, exc.DBAPIError) and error.connection_invalidated:
                return self._start_transaction(may_retry=False)
            raise
        return connection

    def shares_sessions(self) -> bool:
        """Tell whether a pooler moves its clients between sessions. Raises `Outage`."""

        def session(client: psycopg2.extensions.connection) -> int:
            with client, client.cursor() as cursor:
                cursor.execute("SELECT pg_backend_pid()")
                return cursor.fetchall()[0][0]

        try:
            with closing(self._connect()) as one, closing(self._connect()) as other:
                ours, theirs = ({session(each) for _ in range(3)} for each in (one, other))
        except psycopg2.OperationalError as error:
            raise Outage(f"Postgres is not answering: {first_line(error)}") from None
        return ours == theirs or len(ours) + len(theirs) > 2

    def close(self) -> None:
        self._engine.dispose()


def first_line(error: exc.DBAPIError | psycopg2.Error) -> str:
    return str(getattr(error, "orig", error)).strip().partition("\n")[0]


def _code(error: exc.DBAPIError) -> str | None:
    return getattr(error.orig, "pgcode", None)
