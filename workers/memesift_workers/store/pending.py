"""The `pending` table: posts that wait to be reevaluated.

Each change numbers its posts from 1, and the lowest `turn` goes first. So a small change never
waits behind a large one.
"""

from collections.abc import Collection

from sqlalchemy import Connection

from memesift_workers.store.database import sql

_ADD = """
    INSERT INTO pending (item_key, turn)
    SELECT item_key, row_number() OVER () FROM shown_pictures WHERE origin = 'stream' AND {}"""
_GROUPS_AND_VARIANTS = """copy_group = ANY(
    ARRAY(SELECT variant FROM variants WHERE original = ANY(:ids)) || CAST(:ids AS bigint[]))"""
_TAKE = """
    DELETE FROM pending
    WHERE id IN (SELECT id FROM pending ORDER BY turn, id LIMIT :n FOR UPDATE SKIP LOCKED)
    RETURNING item_key"""


def add_keys(connection: Connection, keys: Collection[bytes]) -> None:
    if keys:
        sql(
            connection,
            "INSERT INTO pending (item_key, turn) SELECT unnest(:keys), 1",
            keys=list(keys),
        )


def add_posts_of(connection: Connection, analyses: Collection[int]) -> None:
    """List every post that shows one of these pictures. Hold `Lock.DECIDING`."""
    sql(connection, _ADD.format("analysis_id = ANY(:ids)"), ids=list(analyses))


def add_groups(connection: Connection, groups: Collection[int]) -> None:
    """List every post of these copy groups and of their variants. Hold `Lock.DECIDING`."""
    sql(connection, _ADD.format(_GROUPS_AND_VARIANTS), ids=list(groups))


def take(connection: Connection, count: int) -> list[bytes]:
    """Take the next keys off the list, passing over those that another transaction has taken."""
    return [bytes(key) for key in sql(connection, _TAKE, n=count).scalars()]
