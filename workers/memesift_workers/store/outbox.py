"""Kafka records that are committed with the change they announce, and published afterwards."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from memesift_workers.domain.topic_names import VERDICTS
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.store import feed
from memesift_workers.store.bulk import copy
from memesift_workers.store.database import sql
from memesift_workers.store.locks import Lock, lock
from memesift_workers.store.tables import outbox

_BATCH = 1_000
# It runs under the relay's lock, so the feed's positions rise in the order of its commits.
_MOVE_TO_FEED = """
    WITH moved AS (DELETE FROM outbox WHERE id = ANY(:ids) RETURNING *)
    INSERT INTO feed (key, value) SELECT key, value FROM moved WHERE topic = :topic ORDER BY id
    RETURNING id"""


class OutboxEntry(NamedTuple):
    topic: str
    key: str
    value: str


def verdict_entry(verdict: Verdict) -> OutboxEntry:
    return OutboxEntry(VERDICTS, verdict.id, verdict.model_dump_json())


def add(connection: Connection, entries: Sequence[OutboxEntry]) -> None:
    copy(connection, outbox, [entry._asdict() for entry in entries])


def drain(connection: Connection, publish: Callable[[list[OutboxEntry]], None]) -> int:
    """Hand the oldest entries to `publish`, and delete them once it returns. Return their count."""
    lock(connection, Lock.RELAYING)
    columns = (outbox.c.id, outbox.c.topic, outbox.c.key, outbox.c.value)
    rows = connection.execute(select(*columns).order_by(outbox.c.id).limit(_BATCH)).all()
    if rows:
        publish([OutboxEntry(*row[1:]) for row in rows])
        moved = sql(connection, _MOVE_TO_FEED, ids=[row.id for row in rows], topic=VERDICTS)
        feed.clear_deleted(connection, moved.scalars().all())
    return len(rows)


def delete_of(connection: Connection, ids: Collection[str]) -> None:
    """Delete these posts' entries, apart from those that announce a delete."""
    statement = f"DELETE FROM outbox WHERE key = ANY(:ids) AND NOT ({feed.IS_DELETION})"
    sql(connection, statement, ids=list(ids))


def age(connection: Connection) -> float:
    """Return the seconds that the oldest entry has waited, or 0."""
    waited = func.extract("epoch", func.clock_timestamp() - outbox.c.created_at)
    return float(connection.scalar(select(waited).order_by(outbox.c.id).limit(1)) or 0)
