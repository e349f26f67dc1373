"""The `regrouping` table: analyses whose margins were found by an earlier rule."""

from collections.abc import Sequence

from sqlalchemy import Connection, Row

from memesift_workers.store.database import sql

_TAKE = """
    WITH taken AS (
        DELETE FROM regrouping WHERE analysis_id IN (
            SELECT analysis_id FROM regrouping ORDER BY analysis_id LIMIT :n FOR UPDATE SKIP LOCKED
        ) RETURNING analysis_id
    ) SELECT copy_group, lines FROM taken LEFT JOIN analyses ON id = analysis_id"""


def take(connection: Connection, count: int) -> Sequence[Row]:
    """Take the next analyses off the list.

    Return each one's group and lines, or nulls if it is gone.
    """
    return sql(connection, _TAKE, n=count).all()
