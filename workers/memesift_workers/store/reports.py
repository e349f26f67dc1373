"""Users' reports and appeals. One is open until a decision answers it, or its post is deleted."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import Connection, Row, delete
from sqlalchemy.dialects.postgresql import insert

from memesift_workers.domain.events import Event
from memesift_workers.store.database import sql
from memesift_workers.store.tables import post_reports

_LATEST_OPEN = """
    SELECT item_key, kind, max(received_at) FROM post_reports
    WHERE item_key = ANY(:keys) AND answered_by IS NULL AND NOT void GROUP BY 1, 2"""
_SHOWN = """
    SELECT report.*, reported.id AS post FROM items, shown_reports(items) AS report
    JOIN items AS reported ON reported.key = report.item_key
    WHERE items.key = :key AND report.id <= coalesce(:last, report.id)
    ORDER BY report.id LIMIT :limit"""
_ANSWER = """
    UPDATE post_reports SET answered_by = given.decision
    FROM unnest(:keys, :kinds, :decisions) AS given (key, kind, decision), rulings
    WHERE post_reports.item_key = given.key AND post_reports.kind = given.kind
        AND answered_by IS NULL AND NOT void
        AND rulings.id = given.decision AND received_at < rulings.decided_at"""
_REOPEN = """
    UPDATE post_reports SET answered_by = NULL FROM rulings, items, analyses
    WHERE rulings.id = answered_by AND rulings.copy_group = ANY(:groups)
        AND rulings.action = 'remove' AND rulings.item_key <> post_reports.item_key
        AND items.key = post_reports.item_key AND analyses.id = items.analysis_id
        AND analyses.copy_group = ANY(:groups) AND analyses.copy_group <> rulings.copy_group"""
_VOID = (
    "UPDATE post_reports SET void = true, reason = NULL WHERE item_key = ANY(:keys) AND NOT void"
)


def add(connection: Connection, key: bytes, event: Event) -> datetime | None:
    """Store a report and return its time, or None if it is a redelivery."""
    row = {"item_key": key, "digest": event.digest, "timestamp_ms": event.record.timestamp_ms}
    row |= {"kind": event.message.event, "reason": event.message.reason}
    adding = insert(post_reports).on_conflict_do_nothing().returning(post_reports.c.received_at)
    return connection.scalar(adding, row)


def latest_open(connection: Connection, keys: Collection[bytes]) -> Sequence[Row]:
    """Return when each post last had a report of each kind that is still open."""
    return sql(connection, _LATEST_OPEN, keys=list(keys)).all()


def shown_with(
    connection: Connection, key: bytes, limit: int, last: int | None = None
) -> Sequence[Row]:
    """Return the open reports of a post and of its card, oldest first, up to the id `last`."""
    return sql(connection, _SHOWN, key=key, limit=limit, last=last).all()


def answer(connection: Connection, answers: Collection[tuple[bytes, str, int]]) -> None:
    """Close, for each post's key and kind of report, those that came before the given decision."""
    if answers:
        keys, kinds, decisions = map(list, zip(*answers, strict=True))
        sql(connection, _ANSWER, keys=keys, kinds=kinds, decisions=decisions)


def reopen_parted(connection: Connection, groups: Collection[int]) -> None:
    """Reopen the reports that a group's removal closed, on posts that a split has freed from it."""
    sql(connection, _REOPEN, groups=list(groups))


def void(connection: Connection, keys: Collection[bytes]) -> None:
    """Empty deleted posts' reports. Their rows stay, so that a replay cannot raise them again."""
    sql(connection, _VOID, keys=list(keys))


def delete_of(connection: Connection, keys: Collection[bytes]) -> None:
    connection.execute(delete(post_reports).where(post_reports.c.item_key.in_(list(keys))))
