"""Delete what has had its time."""

from sqlalchemy import Connection

from memesift_workers.store.database import Lock, sql, try_hold

FEED_DAYS = 7

_AT_ONCE = 5_000
_OLD_PREVIEWS = """
    DELETE FROM previews WHERE image_sha256 IN (
        SELECT image_sha256 FROM previews WHERE created_at < now() - :days * interval '1 day'
        AND NOT EXISTS (
            SELECT FROM items WHERE items.image_sha256 = previews.image_sha256 AND card IS NOT NULL
        ) LIMIT :n
    )"""
_OLD_FEED = """
    DELETE FROM feed WHERE id IN (
        SELECT id FROM feed WHERE created_at < now() - :days * interval '1 day' LIMIT :n
    )"""


def prune(connection: Connection, preview_days: float) -> int:
    """One short round. Gives the count of rows deleted, which is 0 once nothing is left."""
    if not try_hold(connection, Lock.PRUNING):
        return 0
    sql(connection, "DELETE FROM tokens WHERE expires_at < now()")
    jobs = ((_OLD_PREVIEWS, preview_days), (_OLD_FEED, FEED_DAYS))
    return sum(sql(connection, job, days=days, n=_AT_ONCE).rowcount for job, days in jobs)
