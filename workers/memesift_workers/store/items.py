"""Commit a batch: each id's row, and with it the records that announce the change."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import Connection, select, text
from sqlalchemy.dialects.postgresql import insert

from memesift_workers.events import Event, as_time
from memesift_workers.ordering import Mark
from memesift_workers.revise import Item, Judgement, revise
from memesift_workers.store import outbox
from memesift_workers.store.tables import dead_letters, items, reports
from memesift_workers.topic_names import DEAD, VERDICTS
from memesift_workers.verdict import Error, Finding, Verdict

Origin = Literal["stream", "scan"]

_LOCK_ALL = text("SELECT pg_advisory_xact_lock(n) FROM unnest(CAST(:locks AS bigint[])) AS n")
_INSERT = insert(items)
_UPSERT = _INSERT.on_conflict_do_update(
    index_elements=[items.c.key],
    set_={column.name: column for column in _INSERT.excluded if column.name != "key"},
)


@dataclass
class Settled:
    verdicts: list[Verdict] = field(default_factory=list)
    """One for each event: its id's verdict just after it."""
    revised: list[Finding] = field(default_factory=list)
    dead: list[str] = field(default_factory=list)
    """The error code of each new dead letter."""


def settle(
    connection: Connection,
    events: Sequence[Event],
    judgements: Sequence[Judgement | None],
    origin: Origin,
) -> Settled:
    """An event that changes nothing is answered too, with the revision that stands."""
    keys = [hashlib.sha256(f"{origin}:{event.id}".encode()).digest() for event in events]
    stored = _lock_and_load(connection, set(keys))
    current = dict(stored)
    now = datetime.now(UTC)
    settled = Settled()
    records = []
    for key, event, judgement in zip(keys, events, judgements, strict=True):
        before = current.get(key)
        if event.message.event in ("report", "appeal"):
            _add_report(connection, key, event)
        item = current[key] = revise(before, event, judgement, now)
        settled.verdicts.append(verdict := item.verdict())
        if before is None or item.revision != before.revision:
            settled.revised.append(item.finding)
        if origin == "stream":
            records.append(outbox.Record(VERDICTS, event.id, verdict.model_dump_json()))
            error = judgement and judgement.finding.error
            if error and (notice := _add_dead_letter(connection, key, event, error)):
                records.append(notice)
                settled.dead.append(error.code)
    if rows := [
        _row(key, item, origin) for key, item in current.items() if item != stored.get(key)
    ]:
        connection.execute(_UPSERT, rows)
    outbox.add(connection, records)
    return settled


def _lock_and_load(connection: Connection, keys: Collection[bytes]) -> dict[bytes, Item]:
    """Rows that do not exist yet need locking too. Sorted locks cannot deadlock."""
    locks = sorted(int.from_bytes(key[:8], signed=True) for key in keys)
    connection.execute(_LOCK_ALL, {"locks": locks})
    rows = connection.execute(select(items).where(items.c.key.in_(keys)))
    return {
        row.key: Item(
            id=row.id,
            finding=Finding.model_validate(row, from_attributes=True),
            revision=row.revision,
            decided_at=row.decided_at,
            mark=row.mark and Mark(**row.mark),
            text=row.text,
            analysis_id=row.analysis_id,
            open_reports=tuple(row.open_reports),
        )
        for row in rows
    }


def _row(key: bytes, item: Item, origin: Origin) -> dict[str, Any]:
    return item.finding.model_dump() | {
        "key": key,
        "origin": origin,
        "id": item.id,
        "revision": item.revision,
        "decided_at": item.decided_at,
        "mark": item.mark and vars(item.mark),
        "text": item.text,
        "analysis_id": item.analysis_id,
        "open_reports": list(item.open_reports),
        "created_time": as_time(item.finding.created_at),
    }


def _add_report(connection: Connection, key: bytes, event: Event) -> None:
    row = {"item_key": key, "digest": event.digest, "timestamp_ms": event.record.timestamp_ms}
    row |= {"kind": event.message.event, "reason": event.message.reason}
    connection.execute(insert(reports).on_conflict_do_nothing(), row)


def _add_dead_letter(
    connection: Connection, key: bytes, event: Event, error: Error
) -> outbox.Record | None:
    """The notice for `memes.dead`, which holds no payload. None for a redelivery."""
    record = event.record
    row = vars(record) | {"item_key": key, "item_id": event.id, "error": error.model_dump()}
    statement = insert(dead_letters).on_conflict_do_nothing().returning(dead_letters.c.id)
    if connection.scalar(statement, row) is None:
        return None
    position = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
    notice = {"schema": 1, "id": event.id, **position, "error": row["error"]}
    return outbox.Record(DEAD, event.id, json.dumps(notice))
