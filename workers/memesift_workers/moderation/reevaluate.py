"""Judge stored posts again, and announce those whose verdict changes."""

import math
from collections.abc import Callable, Collection
from datetime import UTC, datetime

from sqlalchemy import Connection

from memesift_workers.domain.posts import Post
from memesift_workers.moderation.evaluator import BatchEvaluator
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store import outbox, pending, posts
from memesift_workers.store.database import Database

AT_ONCE = 250

Change = Callable[[BatchEvaluator, bytes, Post], Post]


def reevaluate(
    connection: Connection,
    rulebook: Rulebook,
    keys: Collection[bytes],
    change: Change | None = None,
) -> list[Post]:
    """Decide these posts' actions afresh, and return the posts that get a new revision.

    `change` is applied first, to each post that could be judged.
    """
    stored = posts.lock_and_load(connection, keys)
    evaluator = BatchEvaluator(connection, rulebook, keys, list(stored.values()), live=True)
    current, now = {}, datetime.now(UTC)
    for key, before in stored.items():
        post = evaluator.refreshed(key, before)
        if change and post.context:
            post = change(evaluator, key, post)
        current[key] = evaluator.finished(key, post, before, now)
    revised = evaluator.save(stored, current, "stream")
    outbox.add(connection, [outbox.verdict_entry(post.verdict()) for post in revised])
    return revised


def drain_pending(
    database: Database, rulebook: Rulebook, most: float = math.inf
) -> list[Post] | None:
    """Reevaluate the pending posts, until none is left or `most` are done.

    Return the posts that get a new revision, or None if nothing was pending.
    """
    revised: list[Post] = []
    done = 0
    while done < most:
        with database.begin() as connection:
            if not (keys := pending.take(connection, AT_ONCE)):
                break
            revised += reevaluate(connection, rulebook, set(keys))
        done += len(keys)
    return revised if done else None
