"""Restores from a backup, after which no revision and no feed position may be used again.

What was issued after the backup is unknown, so both jump to a number that is taken from the clock.
"""

from sqlalchemy import Connection

from memesift_workers.store.database import sql

# Revisions count seconds from 2026, which fits 32 bits, and positions count microseconds.
_RECORD = """
    INSERT INTO restores (least_revision, feed_end, feed_start)
    SELECT greatest(
            extract(epoch FROM now() - timestamptz '2026-01-01Z'),
            (SELECT max(revision) FROM items) + 1
        ),
        coalesce((SELECT max(id) FROM feed), pg_sequence_last_value('feed_id_seq'), 0),
        setval('feed_id_seq', CAST(extract(epoch FROM now()) * 1000000 AS bigint))"""
_RESUME = """
    SELECT coalesce(
        (SELECT min(feed_end) FROM restores WHERE :at > feed_end AND :at <= feed_start),
        CASE WHEN :at > coalesce(pg_sequence_last_value('feed_id_seq'), 0) THEN 0 END
    )"""


def record(connection: Connection) -> None:
    sql(connection, _RECORD)


def least_revision(connection: Connection) -> int:
    """Return the lowest number that a new revision may have."""
    return sql(connection, "SELECT coalesce(max(least_revision), 1) FROM restores").scalar_one()


def position_to_resume(connection: Connection, position: int) -> int | None:
    """Return where to go on from, if this feed never had the position.

    None if the position is good.
    """
    return sql(connection, _RESUME, at=position).scalar()
