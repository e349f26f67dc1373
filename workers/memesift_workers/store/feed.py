"""The verdicts that have been published, in order, for platforms that poll."""

from collections.abc import Collection

from sqlalchemy import Connection

from memesift_workers.store.database import delete_older, sql


def after(connection: Connection, position: int, limit: int) -> list[tuple[int, str]]:
    """Return the next verdicts as JSON, each with its position."""
    query = "SELECT id, value FROM feed WHERE id > :after ORDER BY id LIMIT :limit"
    return [(row.id, row.value) for row in sql(connection, query, after=position, limit=limit)]


def delete_of(connection: Connection, ids: Collection[str]) -> None:
    sql(connection, "DELETE FROM feed WHERE key = ANY(:ids)", ids=list(ids))


def expire(connection: Connection, days: float, limit: int) -> int:
    return delete_older(connection, "feed", days, limit)
