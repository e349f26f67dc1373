"""Count what a transparency report states. Nothing here reads a post, so no delete changes it."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import Connection, Row

from memesift_workers.store.database import sql

# The tallies give the whole hours, and the history gives the minutes at either end.
_POSTS = """
    SELECT CAST(coalesce(sum(posts), 0) AS bigint) + (
        SELECT count(*) FROM counted_verdicts
        WHERE first_seen_at >= :start AND first_seen_at < least(:first, :end)
            OR first_seen_at >= greatest(:first, :last) AND first_seen_at < :end
    ) FROM tallies WHERE hour >= :first AND hour < :last"""
_CHANGES = """
    SELECT date_bin(:step, at, :start) AS start, change, source, category, count(*) AS posts
    FROM post_history WHERE change IS NOT NULL AND at >= :start AND at < :end GROUP BY 1, 2, 3, 4"""
_TIME_TO_REMOVAL = """
    SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY at - first_seen_at) FROM post_history
    WHERE change = 'removed' AND source = 'moderator' AND at >= :start AND at < :end"""
_REPORTS = """
    SELECT count(*) AS received, count(*) FILTER (WHERE action = 'remove') AS removed,
        count(*) FILTER (WHERE action = 'allow') AS allowed,
        count(*) FILTER (WHERE answered_by IS NULL) AS unanswered,
        percentile_cont(0.5) WITHIN GROUP (ORDER BY decided_at - received_at) AS median
    FROM post_reports LEFT JOIN rulings ON rulings.id = answered_by
    WHERE kind = :kind AND received_at >= :start AND received_at < :end"""
_DECISIONS = """
    SELECT count(*) FILTER (WHERE action = 'remove') AS removals,
        count(*) FILTER (WHERE action = 'allow') AS allows, count(undone_at) AS undone
    FROM rulings WHERE decided_at >= :start AND decided_at < :end AND item_key IS NOT NULL"""


def posts(connection: Connection, start: datetime, end: datetime) -> int:
    """Count the posts that first arrived in a period."""
    first = _on_the_hour(start + timedelta(hours=1, microseconds=-1))
    hours = {"first": first, "last": _on_the_hour(end)}
    return sql(connection, _POSTS, start=start, end=end, **hours).scalar_one()


def changes(
    connection: Connection, start: datetime, end: datetime, step: timedelta
) -> Sequence[Row]:
    """Count the posts that were `removed` or `restored`, by step of time, source and category."""
    return sql(connection, _CHANGES, start=start, end=end, step=step).all()


def time_to_removal(connection: Connection, start: datetime, end: datetime) -> timedelta | None:
    """Return the median time from a post's arrival to its removal by a moderator who saw it."""
    return sql(connection, _TIME_TO_REMOVAL, start=start, end=end).scalar()


def reports(connection: Connection, kind: str, start: datetime, end: datetime) -> Row:
    """Count a period's reports or appeals by their outcome, with the median time to an answer."""
    return sql(connection, _REPORTS, kind=kind, start=start, end=end).one()


def decisions(connection: Connection, start: datetime, end: datetime) -> Row:
    return sql(connection, _DECISIONS, start=start, end=end).one()


def _on_the_hour(time: datetime) -> datetime:
    return time.replace(minute=0, second=0, microsecond=0)
