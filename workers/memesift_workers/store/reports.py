"""Users' reports and appeals."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import Connection, Row, delete, update
from sqlalchemy.dialects.postgresql import insert

from memesift_workers.domain.events import Event
from memesift_workers.store.database import sql
from memesift_workers.store.tables import reports

_LATEST = """
    SELECT item_key, kind, max(received_at) FROM reports WHERE item_key = ANY(:keys) AND NOT void
    GROUP BY 1, 2"""


def add(connection: Connection, key: bytes, event: Event) -> datetime | None:
    """Store a report and return its time, or None if it is a redelivery."""
    row = {"item_key": key, "digest": event.digest, "timestamp_ms": event.record.timestamp_ms}
    row |= {"kind": event.message.event, "reason": event.message.reason}
    adding = insert(reports).on_conflict_do_nothing().returning(reports.c.received_at)
    return connection.scalar(adding, row)


def latest(connection: Connection, keys: Collection[bytes]) -> Sequence[Row]:
    """Return when each post last had a report of each kind."""
    return sql(connection, _LATEST, keys=list(keys)).all()


def void(connection: Connection, key: bytes) -> None:
    """Empty a deleted post's reports. Their rows stay, so that a replay cannot raise them again."""
    connection.execute(update(reports).filter_by(item_key=key).values(void=True, reason=None))


def delete_of(connection: Connection, keys: Collection[bytes]) -> None:
    connection.execute(delete(reports).where(reports.c.item_key.in_(list(keys))))
