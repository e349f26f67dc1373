"""Find the next verdict of the feed that passes a filter by action."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection

from memesift_workers.store import feed, posts
from memesift_workers.store.database import sql

_PAGE = 50
# An erased post has no history, so its notice passes every filter.
_FIRST_PASSING = """
    SELECT position FROM unnest(:positions, :keys, :revisions) AS asked (position, key, revision)
    WHERE coalesce((
        SELECT bool_or(action = ANY(:actions)) FROM post_history AS earlier
        WHERE item_key = asked.key AND earlier.revision <= asked.revision
    ), true) ORDER BY position LIMIT 1"""
_HEADINGS = """
    SELECT id, key, CAST(CAST(value AS json)->>'revision' AS bigint) AS revision FROM feed
    WHERE id > :after ORDER BY id LIMIT :limit"""


class Step(NamedTuple):
    position: int
    verdict: str | None
    """The verdict's JSON, or None if nothing up to this position passes the filter."""


def next_step(connection: Connection, after: int, actions: Collection[str]) -> Step | None:
    """Return the next position to move to, or None at the end of the feed.

    A verdict passes if its post has had one of the actions, in this revision or an earlier one. So
    whoever was told of a removal is also told of its undo. Without actions, every verdict passes.
    """
    if actions:
        if not (page := sql(connection, _HEADINGS, after=after, limit=_PAGE).all()):
            return None
        positions, ids, revisions = map(list, zip(*page, strict=True))
        asked = {"positions": positions, "keys": list(map(posts.key_of, ids))}
        first = sql(connection, _FIRST_PASSING, revisions=revisions, actions=list(actions), **asked)
        if (position := first.scalar()) is None:
            return Step(positions[-1], None)
        # The verdict may have been erased since the first query.
        return Step(position, dict(feed.after(connection, position - 1, 1)).get(position))
    return next((Step(*row) for row in feed.after(connection, after, 1)), None)
