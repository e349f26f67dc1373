"""Delete what has had its time."""

from sqlalchemy import Connection

from memesift_core.settings import Settings
from memesift_workers.retention.erase import prune_posts
from memesift_workers.store.database import Lock, sql, try_lock

FEED_DAYS = 7

_AT_ONCE = 5_000
_OLD_PREVIEWS = """
    DELETE FROM previews WHERE image_sha256 IN (
        SELECT image_sha256 FROM previews WHERE created_at < now() - :days * interval '1 day'
        AND NOT EXISTS (
            SELECT FROM items WHERE items.image_sha256 = previews.image_sha256 AND card IS NOT NULL
        ) LIMIT :n
    )"""
_OLD = """
    DELETE FROM {0} WHERE id IN (
        SELECT id FROM {0} WHERE created_at < now() - :days * interval '1 day' LIMIT :n
    )"""


def prune(connection: Connection, settings: Settings) -> int:
    """One short round. Gives the count of rows deleted, which is 0 once nothing is left."""
    if not try_lock(connection, Lock.PRUNING):
        return 0
    sql(connection, "DELETE FROM tokens WHERE expires_at < now()")
    days = {_OLD_PREVIEWS: settings.preview_days, _OLD.format("feed"): FEED_DAYS}
    days[_OLD.format("dead_letters")] = settings.dead_letter_days
    deleted = sum(sql(connection, job, days=own, n=_AT_ONCE).rowcount for job, own in days.items())
    return deleted + (prune_posts(connection, settings.keep_days) if settings.keep_days else 0)
