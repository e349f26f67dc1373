"""The `stale` table: posts that wait to be reevaluated."""

from collections.abc import Collection

from sqlalchemy import Connection

from memesift_workers.store.database import sql

_ADD = """
    INSERT INTO stale (item_key)
    SELECT key FROM items WHERE analysis_id = ANY(:ids) AND origin = 'stream'"""
_TAKE = """
    DELETE FROM stale WHERE id IN (SELECT id FROM stale ORDER BY id LIMIT :n FOR UPDATE SKIP LOCKED)
    RETURNING item_key"""


def add_posts_of(connection: Connection, analyses: Collection[int]) -> None:
    """List every post that shows one of these pictures. Hold `Lock.DECIDING`."""
    sql(connection, _ADD, ids=list(analyses))


def take(connection: Connection, count: int) -> list[bytes]:
    """Take the next keys off the list, passing over those that another transaction has taken."""
    return [bytes(key) for key in sql(connection, _TAKE, n=count).scalars()]
