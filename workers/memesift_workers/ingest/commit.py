"""The last steps: apply the rules, decide each action, and commit with the records to publish."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from sqlalchemy import Connection

from memesift_workers import metrics
from memesift_workers.domain.apply_event import REPORTS, Judgement, apply_event, is_shut_out
from memesift_workers.domain.events import Event
from memesift_workers.domain.posts import Post
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.moderation.evaluator import BatchEvaluator
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store import dead_letters, outbox, posts, previews, released, reports
from memesift_workers.store.posts import Origin


@dataclass
class CommittedBatch:
    verdicts: list[Verdict] = field(default_factory=list)
    """For each event, its id's verdict just after it."""
    revised: list[Post] = field(default_factory=list)
    dead_letter_codes: list[str] = field(default_factory=list)

    def count(self) -> None:
        """Add the batch to the metrics. Call it once the transaction has committed."""
        metrics.count_revisions(self.revised)
        for code in self.dead_letter_codes:
            metrics.REJECTIONS.labels(code).inc()
        metrics.MESSAGES.inc(len(self.verdicts))


def commit_batch(
    connection: Connection,
    rulebook: Rulebook,
    events: Sequence[Event],
    judgements: Sequence[Judgement | None],
    jpegs: Mapping[str, bytes],
    origin: Origin,
) -> CommittedBatch:
    """Apply events to their posts, and store the posts, their previews and the outbox's entries.

    An event that changes nothing is answered too, with the revision that stands. `jpegs` are the
    previews, by the picture's SHA-256.
    """
    keys = [posts.key_of(event.id, origin) for event in events]
    stored = posts.lock_and_load(connection, set(keys))
    evaluator = BatchEvaluator(
        connection, rulebook, keys, [*stored.values(), *judgements], origin == "stream"
    )
    current, now, batch = dict(stored), datetime.now(UTC), CommittedBatch()
    entries: list[outbox.OutboxEntry] = []
    for key, event, judgement in zip(keys, events, judgements, strict=True):
        before = current.get(key)
        if before and is_shut_out(event, before):
            batch.verdicts.append(replace(before, id=event.id).verdict())
            if before.gone == "erased":  # a pruned post's verdict is no longer known
                entries.append(outbox.verdict_entry(batch.verdicts[-1]))
            continue
        post = current[key] = _apply(connection, evaluator, key, before, event, judgement, now)
        batch.verdicts.append(post.verdict())
        entries.append(outbox.verdict_entry(batch.verdicts[-1]))
        if before is None or post.revision != before.revision:
            batch.revised.append(post)
        error = origin == "stream" and judgement and judgement.finding.error
        if error and (notice := dead_letters.add(connection, key, event, error)):
            entries.append(notice)
            batch.dead_letter_codes.append(error.code)
    shown = {p.finding.image_sha256 for p in current.values() if not any(m.sealed for m in p.banks)}
    previews.add(connection, {sha: jpeg for sha, jpeg in jpegs.items() if sha in shown})
    outbox.add(connection, entries if origin == "stream" else [])
    posts.save(connection, stored, current, origin)
    touched = {each.analysis_id for each in (*stored.values(), *judgements) if each}
    released.add(connection, touched - {post.analysis_id for post in current.values()})
    return batch


def _apply(
    connection: Connection,
    evaluator: BatchEvaluator,
    key: bytes,
    before: Post | None,
    event: Event,
    judgement: Judgement | None,
    now: datetime,
) -> Post:
    """Return a post as it stands after one event."""
    post, needs_rules = apply_event(before, event, judgement, now)
    if needs_rules:
        post = evaluator.judge_arrival(key, evaluator.with_group_and_banks(post), before)
    elif post.finding.policy_version is None and post.finding.status == "rejected":
        post = post.with_finding(policy_version=evaluator.policy.version)
    if event.message.event in REPORTS and (received_at := reports.add(connection, key, event)):
        evaluator.reports[key][event.message.event] = received_at
    if post.finding.status == "deleted" and evaluator.reports.pop(key, {}):
        reports.void(connection, key)
    post = evaluator.with_action(key, post).with_revision(before, now)
    if post.finding.action == "remove" and not (before and before.finding.action == "remove"):
        evaluator.count_removal(post.finding.author)
    return post
