"""Records that are committed with the change they announce, and published afterwards."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select

from memesift_workers.store.database import Lock, hold
from memesift_workers.store.tables import outbox

_BATCH = 1_000


class Record(NamedTuple):
    topic: str
    key: str
    value: str


def add(connection: Connection, records: Sequence[Record]) -> None:
    if records:
        connection.execute(insert(outbox), [record._asdict() for record in records])


def drain(connection: Connection, publish: Callable[[list[Record]], None]) -> int:
    """Hand the oldest records to `publish`, and delete them once it returns. Gives their count."""
    hold(connection, Lock.RELAYING)
    columns = (outbox.c.id, outbox.c.topic, outbox.c.key, outbox.c.value)
    rows = connection.execute(select(*columns).order_by(outbox.c.id).limit(_BATCH)).all()
    if rows:
        publish([Record(*row[1:]) for row in rows])
        connection.execute(delete(outbox).where(outbox.c.id.in_([row.id for row in rows])))
    return len(rows)


def age(connection: Connection) -> float:
    """Seconds that the oldest record has waited, or 0."""
    waited = func.extract("epoch", func.clock_timestamp() - outbox.c.created_at)
    return float(connection.scalar(select(waited).order_by(outbox.c.id).limit(1)) or 0)
