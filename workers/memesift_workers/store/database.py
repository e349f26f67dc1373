"""Connections and transactions."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import psycopg2
from psycopg2.extensions import make_dsn, parse_dsn
from sqlalchemy import Connection, CursorResult, create_engine, exc, text

from memesift_core.errors import Outage, UserError

# Without these, a server or a worker that freezes would hold the other up for ever.
_TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 15, "tcp_user_timeout": 60_000}
_SESSION = """
    SET idle_in_transaction_session_timeout = '60s'; SET TIME ZONE 'UTC'; SET jit = off;
    SET random_page_cost = 1.1"""
_RAISED_BY_US = "P0001"

_text = lru_cache(512)(text)


def sql(connection: Connection, statement: str, **values: Any) -> CursorResult:
    """Run a statement that reads better as SQL than as SQLAlchemy's expressions."""
    return connection.execute(_text(statement), values)


def delete_older(connection: Connection, table: str, days: float, limit: int) -> int:
    """Delete some of a table's rows that were created over `days` ago. Return their count."""
    old = f"SELECT id FROM {table} WHERE created_at < now() - :days * interval '1 day' LIMIT :n"
    return sql(connection, f"DELETE FROM {table} WHERE id IN ({old})", days=days, n=limit).rowcount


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
        """Open a transaction. Raises `Outage` for any failure that is the server's."""
        try:
            with self._engine.begin() as connection:
                yield connection
        except exc.DBAPIError as error:
            if getattr(error.orig, "pgcode", None) == _RAISED_BY_US:
                raise UserError(first_line(error)) from None
            passing = (exc.OperationalError, exc.InterfaceError, exc.InternalError)
            if not (isinstance(error, passing) or error.connection_invalidated):
                raise
            raise Outage(f"Postgres is not answering: {first_line(error)}") from None

    def close(self) -> None:
        self._engine.dispose()


def first_line(error: exc.DBAPIError) -> str:
    return str(error.orig).strip().partition("\n")[0]
