"""Users' reports and appeals. One is open until a decision answers it, or its post is deleted."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import Connection, Row, delete
from sqlalchemy.dialects.postgresql import insert

from memesift_workers.domain.events import Event
from memesift_workers.domain.verdicts import ReportOutcome
from memesift_workers.store.database import sql
from memesift_workers.store.tables import post_reports

_UNFINISHED = """
    SELECT item_key, kind, max(received_at), answered_by IS NOT NULL FROM post_reports
    WHERE item_key = ANY(:keys) AND NOT void AND answered_by = announced IS NOT TRUE
    GROUP BY 1, 2, 4"""
_ANNOUNCE = """
    UPDATE post_reports SET announced = answered_by FROM rulings
    WHERE rulings.id = answered_by AND post_reports.id = ANY(ARRAY(
        SELECT id FROM post_reports WHERE item_key = :key AND NOT void
            AND answered_by IS NOT NULL AND answered_by IS DISTINCT FROM announced
        ORDER BY id LIMIT :n
    )) RETURNING post_reports.id AS report, kind, reporter, meta, action AS outcome,
        answered_by AS decision"""
_SHOWN = """
    SELECT report.*, reported.id AS post FROM items, shown_reports(items) AS report
    JOIN items AS reported ON reported.key = report.item_key
    WHERE items.key = :key AND report.id <= coalesce(:last, report.id)
    ORDER BY report.id LIMIT :limit"""
_ANSWER = """
    UPDATE post_reports SET answered_by = :decision
    WHERE item_key = :key AND kind = :kind AND answered_by IS NULL AND NOT void
        AND received_at < (SELECT decided_at FROM rulings WHERE id = :decision)"""
_REOPEN = """
    UPDATE post_reports SET answered_by = NULL FROM rulings
    WHERE rulings.id = answered_by AND rulings.copy_group = ANY(:groups)
        AND rulings.action = 'remove' AND rulings.item_key <> post_reports.item_key AND (
            SELECT bool_and(analyses.copy_group <> rulings.copy_group)
            FROM shown_pictures AS shown JOIN analyses ON analyses.id = shown.analysis_id
            WHERE shown.item_key = post_reports.item_key AND analyses.copy_group = ANY(:groups)
        )"""
_EMPTY = "reason = NULL, reporter = NULL, meta = NULL"
_VOID = f"UPDATE post_reports SET void = true, {_EMPTY} WHERE item_key = ANY(:keys) AND NOT void"
_FORGET = f"""
    WITH emptied AS (
        UPDATE post_reports SET {_EMPTY} WHERE reporter = ANY(:names) RETURNING item_key
    ) UPDATE items SET answered_reports = (
        SELECT jsonb_agg(CASE WHEN each->>'reporter' = ANY(:names)
            THEN each || '{{"reporter": null, "meta": null}}' ELSE each END)
        FROM jsonb_array_elements(answered_reports) AS each
    ) WHERE key IN (SELECT item_key FROM emptied) RETURNING id"""


def add(connection: Connection, key: bytes, event: Event) -> datetime | None:
    """Store a report and return its time, or None if it is a redelivery."""
    row = {"item_key": key, "digest": event.digest, "timestamp_ms": event.record.timestamp_ms}
    row |= {"kind": event.message.event, "reason": event.message.reason}
    row |= {"reporter": event.message.reporter, "meta": event.message.meta}
    adding = insert(post_reports).on_conflict_do_nothing().returning(post_reports.c.received_at)
    return connection.scalar(adding, row)


def unfinished(connection: Connection, keys: Collection[bytes]) -> Sequence[Row]:
    """Return the reports that are open, or whose outcome is not yet announced.

    Each row gives a post's key, a kind, when the last such report came, and whether it is answered.
    """
    return sql(connection, _UNFINISHED, keys=list(keys)).all()


def announce(connection: Connection, key: bytes, limit: int) -> list[ReportOutcome]:
    """Return the oldest of a post's outcomes that are not yet announced, and note that they are."""
    return [
        ReportOutcome(**row._asdict())
        for row in sorted(sql(connection, _ANNOUNCE, key=key, n=limit))
    ]


def shown_with(
    connection: Connection, key: bytes, limit: int, last: int | None = None
) -> Sequence[Row]:
    """Return the open reports of a post and of its card, oldest first, up to the id `last`."""
    return sql(connection, _SHOWN, key=key, limit=limit, last=last).all()


def answer(connection: Connection, key: bytes, kind: str, decision: int) -> None:
    """Close a post's reports of one kind that came before a decision."""
    sql(connection, _ANSWER, key=key, kind=kind, decision=decision)


def forget_reporters(connection: Connection, names: Collection[str]) -> Sequence[str]:
    """Empty the reports that these people made, and return the ids of the posts."""
    return sql(connection, _FORGET, names=list(names)).scalars().all()


def reopen_parted(connection: Connection, groups: Collection[int]) -> None:
    """Reopen the reports that a group's removal closed, on posts that a split has freed from it."""
    sql(connection, _REOPEN, groups=list(groups))


def void(connection: Connection, keys: Collection[bytes]) -> None:
    """Empty deleted posts' reports. Their rows stay, so that a replay cannot raise them again."""
    sql(connection, _VOID, keys=list(keys))


def delete_of(connection: Connection, keys: Collection[bytes]) -> None:
    connection.execute(delete(post_reports).where(post_reports.c.item_key.in_(list(keys))))
