"""Analyses that a post has let go of, which `retention/sweep.py` deletes if nothing needs them."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from memesift_workers.store.database import sql

_TAKE = """
    DELETE FROM released WHERE ctid = ANY(ARRAY(SELECT ctid FROM released LIMIT :n))
    RETURNING analysis_id"""


def add(connection: Connection, analyses: Collection[int | None]) -> None:
    if ids := list(filter(None, analyses)):
        sql(connection, "INSERT INTO released SELECT unnest(:ids)", ids=ids)


def is_empty(connection: Connection) -> bool:
    return sql(connection, "SELECT 1 FROM released LIMIT 1").first() is None


def take(connection: Connection, count: int) -> Sequence[int]:
    return sql(connection, _TAKE, n=count).scalars().all()
