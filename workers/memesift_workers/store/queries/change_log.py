"""Read the log of changes, a page at a time."""

from collections.abc import Sequence

from sqlalchemy import Connection, Row

from memesift_workers.store.database import sql

_PAGE = """
    SELECT id, at, who, area, summary FROM changes
    WHERE (CAST(:before AS bigint) IS NULL OR id < :before) AND :area IN ('', area)
        AND (:who = '' OR strpos(lower(who), lower(:who)) > 0)
        AND (:words = '' OR strpos(lower(summary), lower(:words)) > 0)
    ORDER BY id DESC LIMIT :limit"""


def newest(
    connection: Connection, before: int | None, area: str, who: str, words: str, limit: int
) -> Sequence[Row]:
    """Return the newest changes before an id. An empty filter passes all, and case is ignored."""
    values = {"before": before, "area": area, "who": who, "words": words, "limit": limit}
    return sql(connection, _PAGE, **values).all()
