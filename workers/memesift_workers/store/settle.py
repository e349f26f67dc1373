"""Commit a batch of events: each id's row, and with it the records that announce the change."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sqlalchemy import Connection, update
from sqlalchemy.dialects.postgresql import insert

from memesift_workers.events import Event
from memesift_workers.item import Item
from memesift_workers.revise import REPORTS, Judgement, revise
from memesift_workers.store import items, outbox, previews
from memesift_workers.store.items import Origin
from memesift_workers.store.judging import Judging, Rulebook
from memesift_workers.store.tables import dead_letters, reports
from memesift_workers.topic_names import DEAD, VERDICTS
from memesift_workers.verdict import Error, Verdict


@dataclass
class Settled:
    verdicts: list[Verdict] = field(default_factory=list)
    """One for each event: its id's verdict just after it."""
    revised: list[Item] = field(default_factory=list)
    dead: list[str] = field(default_factory=list)
    """The error code of each new dead letter."""


def settle(
    connection: Connection,
    rulebook: Rulebook,
    events: Sequence[Event],
    judgements: Sequence[Judgement | None],
    jpegs: Mapping[str, bytes],
    origin: Origin,
) -> Settled:
    """An event that changes nothing is answered too, with the revision that stands.

    `jpegs` are previews, by the picture's SHA-256.
    """
    keys = [items.key_of(event.id, origin) for event in events]
    stored = items.lock_and_load(connection, set(keys))
    judging = Judging(
        connection, rulebook, keys, [*stored.values(), *judgements], origin == "stream"
    )
    current, now, settled = dict(stored), datetime.now(UTC), Settled()
    records, shown = [], {}
    for key, event, judgement in zip(keys, events, judgements, strict=True):
        before = current.get(key)
        item, fresh = revise(before, event, judgement, now)
        if fresh:
            item = judging.arrived(key, judging.placed(item), before)
            if (sha := item.finding.image_sha256 or "") in jpegs and not any(
                m.sealed for m in item.banks
            ):
                shown[sha] = jpegs[sha]
        elif item.finding.policy_version is None and item.finding.status == "rejected":
            item = item.saying(policy_version=judging.policy.version)
        _keep_reports(connection, judging, key, event, item)
        item = current[key] = judging.resolved(key, item).stamped(before, now)
        settled.verdicts.append(verdict := item.verdict())
        if before is None or item.revision != before.revision:
            settled.revised.append(item)
            if fresh and item.finding.action == "remove":
                judging.note_removal(item.finding.author)
        if origin == "stream":
            records.append(outbox.Record(VERDICTS, event.id, verdict.model_dump_json()))
            error = judgement and judgement.finding.error
            if error and (notice := _add_dead_letter(connection, key, event, error)):
                records.append(notice)
                settled.dead.append(error.code)
    previews.add(connection, shown)
    outbox.add(connection, records)
    items.save(connection, stored, current, origin)
    return settled


def _keep_reports(
    connection: Connection, judging: Judging, key: bytes, event: Event, item: Item
) -> None:
    """Those of a deleted post stay without their words, so that a replay cannot raise them."""
    if (kind := event.message.event) in REPORTS:
        row = {"item_key": key, "digest": event.digest, "timestamp_ms": event.record.timestamp_ms}
        adding = insert(reports).on_conflict_do_nothing().returning(reports.c.received_at)
        if at := connection.scalar(adding, row | {"kind": kind, "reason": event.message.reason}):
            judging.reports[key][kind] = at
    if item.finding.status == "deleted" and judging.reports.pop(key, {}):
        connection.execute(update(reports).filter_by(item_key=key).values(void=True, reason=None))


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
