"""The `rescores` table: passes over the stored posts, each with how far it has got."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, func

from memesift_workers.store.database import sql
from memesift_workers.store.tables import rescores

_START = """
    INSERT INTO rescores (started_by, since, until, after_time)
    VALUES (:who, :since, :until, :since) ON CONFLICT DO NOTHING RETURNING id"""


def start(connection: Connection, who: str, since: datetime, until: datetime) -> int | None:
    """Add a rescore and return its number, or return None if one is running."""
    return sql(connection, _START, who=who, since=since, until=until).scalar()


def lock_running(connection: Connection, number: int | None = None) -> Row | None:
    """Lock the rescore that is running, provided that it has this number if one is given."""
    query = "SELECT * FROM rescores WHERE ended_at IS NULL AND id = coalesce(:id, id) FOR UPDATE"
    return sql(connection, query, id=number).first()


def advance(connection: Connection, number: int, **values: Any) -> None:
    connection.execute(rescores.update().filter_by(id=number).values(values))


def end(connection: Connection, number: int, interruption: str | None = None) -> None:
    advance(connection, number, ended_at=func.clock_timestamp(), interruption=interruption)


def find(connection: Connection, number: int) -> Row:
    return sql(connection, "SELECT * FROM rescores WHERE id = :id", id=number).one()


def newest(connection: Connection, limit: int) -> Sequence[Row]:
    return sql(connection, "SELECT * FROM rescores ORDER BY id DESC LIMIT :n", n=limit).all()
