"""The copy groups of posts that have no picture. Each keeps only a hash of its words."""

from collections.abc import Collection

from sqlalchemy import Connection

from memesift_workers.store.database import sql

_FIND = "SELECT wave_key, id FROM text_groups WHERE wave_key = ANY(:keys)"
# Two batches that start the same groups do so in the same order, and so cannot deadlock.
_START = """
    INSERT INTO text_groups
    SELECT nextval('copy_groups_id_seq'), key
    FROM (SELECT unnest(:keys) AS key ORDER BY 1) AS sorted
    ON CONFLICT DO NOTHING"""
_DELETE_UNNEEDED = """
    WITH deleted AS (
        DELETE FROM text_groups WHERE id = ANY(:ids)
            AND NOT EXISTS (SELECT FROM items WHERE copy_group = text_groups.id)
            AND NOT EXISTS (
                SELECT FROM rulings WHERE copy_group = text_groups.id AND item_key IS NOT NULL
            )
        RETURNING id
    ), uncounted AS (DELETE FROM group_counts WHERE copy_group IN (SELECT id FROM deleted))
    UPDATE rulings SET copy_group = NULL WHERE copy_group IN (SELECT id FROM deleted)"""


def find(connection: Connection, keys: Collection[bytes]) -> dict[bytes, int]:
    return {bytes(key): id_ for key, id_ in sql(connection, _FIND, keys=list(keys))} if keys else {}


def find_or_start(connection: Connection, keys: Collection[bytes]) -> dict[bytes, int]:
    """Return each wave's group. Hold `Lock.DECIDING`, so that no sweep deletes one meanwhile."""
    found = find(connection, keys)
    if new := [key for key in keys if key not in found]:
        sql(connection, _START, keys=new)
    return found | find(connection, new)


def delete_unneeded(connection: Connection, ids: Collection[int]) -> None:
    """Delete those that no post is in, unless a post that is not erased was decided on in them."""
    sql(connection, _DELETE_UNNEEDED, ids=list(ids))
