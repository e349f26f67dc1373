"""Records that are committed with the change they announce, and published afterwards."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from memesift_workers.domain.topic_names import VERDICTS
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.store.bulk import copy
from memesift_workers.store.database import Lock, lock, sql
from memesift_workers.store.tables import outbox

_BATCH = 1_000
# Under the relay's lock, so the feed's numbers rise in the order of its commits.
_MOVE_TO_FEED = """
    WITH moved AS (DELETE FROM outbox WHERE id = ANY(:ids) RETURNING *)
    INSERT INTO feed (key, value) SELECT key, value FROM moved WHERE topic = :topic ORDER BY id"""


class OutboxEntry(NamedTuple):
    topic: str
    key: str
    value: str


def verdict_entry(verdict: Verdict) -> OutboxEntry:
    return OutboxEntry(VERDICTS, verdict.id, verdict.model_dump_json())


def add(connection: Connection, records: Sequence[OutboxEntry]) -> None:
    copy(connection, outbox, [record._asdict() for record in records])


def drain(connection: Connection, publish: Callable[[list[OutboxEntry]], None]) -> int:
    """Hand the oldest records to `publish`, and delete them once it returns. Gives their count."""
    lock(connection, Lock.RELAYING)
    columns = (outbox.c.id, outbox.c.topic, outbox.c.key, outbox.c.value)
    rows = connection.execute(select(*columns).order_by(outbox.c.id).limit(_BATCH)).all()
    if rows:
        publish([OutboxEntry(*row[1:]) for row in rows])
        sql(connection, _MOVE_TO_FEED, ids=[row.id for row in rows], topic=VERDICTS)
    return len(rows)


def feed(connection: Connection, after: int, limit: int) -> list[tuple[int, str]]:
    """Published verdicts as JSON, each with its number."""
    statement = "SELECT id, value FROM feed WHERE id > :after ORDER BY id LIMIT :limit"
    return [(row.id, row.value) for row in sql(connection, statement, after=after, limit=limit)]


def age(connection: Connection) -> float:
    """Seconds that the oldest record has waited, or 0."""
    waited = func.extract("epoch", func.clock_timestamp() - outbox.c.created_at)
    return float(connection.scalar(select(waited).order_by(outbox.c.id).limit(1)) or 0)
