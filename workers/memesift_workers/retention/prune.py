"""Delete what has been kept for as long as the settings allow."""

from sqlalchemy import Connection

from memesift_core.settings import Settings
from memesift_workers.retention.erase import prune_posts
from memesift_workers.store import (
    dead_letters,
    early_events,
    feed,
    login_attempts,
    previews,
    sent_forms,
    users,
    webhooks,
)
from memesift_workers.store.locks import Lock, try_lock

FEED_DAYS = 7

_AT_ONCE = 5_000


def prune(connection: Connection, settings: Settings) -> int:
    """Delete one page of what is too old. Return the rows deleted, which is 0 once none is left."""
    if not try_lock(connection, Lock.PRUNING):
        return 0
    users.delete_expired_tokens(connection)
    login_attempts.expire(connection)
    sent_forms.expire(connection)
    return (
        previews.expire(connection, settings.preview_days, _AT_ONCE)
        + feed.expire(connection, FEED_DAYS, _AT_ONCE, webhooks.slowest_position(connection))
        + early_events.expire(connection, _AT_ONCE)
        + dead_letters.expire(connection, settings.dead_letter_days, _AT_ONCE)
        + (prune_posts(connection, settings.keep_days) if settings.keep_days else 0)
    )
