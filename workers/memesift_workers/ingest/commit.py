"""Commit a batch of events: each id's row, and with it the records that announce the change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from sqlalchemy import Connection, update
from sqlalchemy.dialects.postgresql import insert

from memesift_workers.domain.apply_event import REPORTS, Judgement, apply_event, is_shut_out
from memesift_workers.domain.events import Event
from memesift_workers.domain.posts import Post
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.moderation.evaluator import BatchEvaluator, Rulebook
from memesift_workers.store import dead_letters, outbox, posts, previews
from memesift_workers.store.posts import Origin
from memesift_workers.store.tables import reports


@dataclass
class Settled:
    verdicts: list[Verdict] = field(default_factory=list)
    """One for each event: its id's verdict just after it."""
    revised: list[Post] = field(default_factory=list)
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
    keys = [posts.key_of(event.id, origin) for event in events]
    stored = posts.lock_and_load(connection, set(keys))
    evaluator = BatchEvaluator(
        connection, rulebook, keys, [*stored.values(), *judgements], origin == "stream"
    )
    current, now, settled = dict(stored), datetime.now(UTC), Settled()
    records: list[outbox.OutboxEntry] = []
    for key, event, judgement in zip(keys, events, judgements, strict=True):
        before = current.get(key)
        if before and is_shut_out(event, before):
            settled.verdicts.append(replace(before, id=event.id).verdict())
            if before.gone == "erased":  # a pruned one's verdict is no longer known
                records.append(outbox.verdict_entry(settled.verdicts[-1]))
            continue
        item = current[key] = _after(connection, evaluator, key, before, event, judgement, now)
        settled.verdicts.append(item.verdict())
        records.append(outbox.verdict_entry(settled.verdicts[-1]))
        if before is None or item.revision != before.revision:
            settled.revised.append(item)
        error = origin == "stream" and judgement and judgement.finding.error
        if error and (notice := dead_letters.add(connection, key, event, error)):
            records.append(notice)
            settled.dead.append(error.code)
    shown = {i.finding.image_sha256 for i in current.values() if not any(m.sealed for m in i.banks)}
    previews.add(connection, {sha: jpeg for sha, jpeg in jpegs.items() if sha in shown})
    outbox.add(connection, records if origin == "stream" else [])
    posts.save(connection, stored, current, origin)
    touched = {each.analysis_id for each in (*stored.values(), *judgements) if each}
    posts.release(connection, touched - {item.analysis_id for item in current.values()})
    return settled


def _after(
    connection: Connection,
    evaluator: BatchEvaluator,
    key: bytes,
    before: Post | None,
    event: Event,
    judgement: Judgement | None,
    now: datetime,
) -> Post:
    item, fresh = apply_event(before, event, judgement, now)
    if fresh:
        item = evaluator.arrived(key, evaluator.placed(item), before)
    elif item.finding.policy_version is None and item.finding.status == "rejected":
        item = item.with_finding(policy_version=evaluator.policy.version)
    _keep_reports(connection, evaluator, key, event, item)
    item = evaluator.resolved(key, item).with_revision(before, now)
    if item.finding.action == "remove" and not (before and before.finding.action == "remove"):
        evaluator.note_removal(item.finding.author)
    return item


def _keep_reports(
    connection: Connection, evaluator: BatchEvaluator, key: bytes, event: Event, item: Post
) -> None:
    """Those of a deleted post stay without their words, so that a replay cannot raise them."""
    if (kind := event.message.event) in REPORTS:
        row = {"item_key": key, "digest": event.digest, "timestamp_ms": event.record.timestamp_ms}
        adding = insert(reports).on_conflict_do_nothing().returning(reports.c.received_at)
        if at := connection.scalar(adding, row | {"kind": kind, "reason": event.message.reason}):
            evaluator.reports[key][kind] = at
    if item.finding.status == "deleted" and evaluator.reports.pop(key, {}):
        connection.execute(update(reports).filter_by(item_key=key).values(void=True, reason=None))
