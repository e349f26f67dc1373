"""Judge stored items again, and announce those whose verdict changes."""

import math
from collections.abc import Callable, Collection
from datetime import UTC, datetime

from sqlalchemy import Connection

from memesift_workers.domain.posts import Post
from memesift_workers.moderation.evaluator import BatchEvaluator, Rulebook
from memesift_workers.store import outbox, posts
from memesift_workers.store.database import Database, sql

AT_ONCE = 250

_TAKE = """
    DELETE FROM stale WHERE id IN (SELECT id FROM stale ORDER BY id LIMIT :n FOR UPDATE SKIP LOCKED)
    RETURNING item_key"""

Change = Callable[[BatchEvaluator, bytes, Post], Post]


def reevaluate(
    connection: Connection,
    rulebook: Rulebook,
    keys: Collection[bytes],
    change: Change | None = None,
) -> list[Post]:
    """`change` comes first, for each item that was read. Gives those that have a new revision."""
    stored = posts.lock_and_load(connection, keys)
    evaluator = BatchEvaluator(connection, rulebook, keys, list(stored.values()), live=True)
    current, now = {}, datetime.now(UTC)
    for key, before in stored.items():
        item = before
        if item.context:
            item = evaluator.placed(item)
            if item.facts().banks != before.facts().banks:  # rules may ask about banks
                item = evaluator.ruled(key, item)
            item = change(evaluator, key, item) if change else item
        current[key] = evaluator.resolved(key, item).with_revision(before, now)
    revised = [item for key, item in current.items() if item.revision != stored[key].revision]
    outbox.add(connection, [outbox.verdict_entry(item.verdict()) for item in revised])
    posts.save(connection, stored, current, "stream")
    return revised


def drain_pending(
    database: Database, rulebook: Rulebook, most: float = math.inf
) -> list[Post] | None:
    """Reconsider what decisions and banks have put in doubt, until none is left or `most` are done.

    Gives those that have a new revision, or None if nothing was in doubt.
    """
    revised: list[Post] = []
    done = 0
    while done < most:
        with database.begin() as connection:
            if not (keys := sql(connection, _TAKE, n=AT_ONCE).scalars().all()):
                break
            revised += reevaluate(connection, rulebook, set(map(bytes, keys)))
        done += len(keys)
    return revised if done else None
