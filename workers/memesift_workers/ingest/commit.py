"""The last steps: apply the rules, decide each action, and commit with the records to publish."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from sqlalchemy import Connection

from memesift_workers import metrics
from memesift_workers.domain.action import removal_of
from memesift_workers.domain.apply_event import (
    REPORTS,
    apply_event,
    is_barred,
    is_refused,
)
from memesift_workers.domain.events import Event
from memesift_workers.domain.judgement import Judgement
from memesift_workers.domain.posts import Post
from memesift_workers.domain.verdicts import Error, Verdict
from memesift_workers.ingest.judged import Judged
from memesift_workers.moderation.evaluator import BatchEvaluator
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.retention.content import clear_content
from memesift_workers.store import (
    dead_letters,
    outbox,
    posts,
    previews,
    released,
    reports,
    text_groups,
)
from memesift_workers.store.posts import Origin


class Stale(Exception):
    """An edit was judged together with what its post held, and that has changed since."""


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
    judged: Sequence[Judged],
    jpegs: Mapping[str, bytes],
    origin: Origin,
) -> CommittedBatch:
    """Apply events to their posts, and store the posts, their previews and the outbox's entries.

    An event that changes nothing is answered too, with the revision that stands. `jpegs` are the
    previews, by the picture's SHA-256. Raises `Stale`.
    """
    keys = [posts.key_of(each.event.id, origin) for each in judged]
    stored = posts.lock_and_load(connection, set(keys))
    waves = text_groups.find_or_start(connection, {each.wave for each in judged if each.wave})
    judgements = [each.in_wave(waves) for each in judged]
    evaluator = BatchEvaluator(
        connection, rulebook, keys, [*stored.values(), *judgements], origin == "stream"
    )
    current, now, batch = dict(stored), datetime.now(UTC), CommittedBatch()
    entries: list[outbox.OutboxEntry] = []
    for key, each, judgement in zip(keys, judged, judgements, strict=True):
        event, post, error = each.event, current.get(key), None
        if not (post and is_barred(event, post)):
            if each.is_stale(post):
                raise Stale
            post, error = _apply(connection, evaluator, key, post, event, judgement, now, origin)
            current[key] = post
        verdict = replace(post, id=event.id).verdict()
        # The caller is told why a message was refused. The topic repeats the revision as it stands.
        batch.verdicts.append(verdict.model_copy(update={"error": error}) if error else verdict)
        if post.gone != "pruned":  # a pruned post's verdict is no longer known
            entries.append(outbox.verdict_entry(verdict))
        if error and (notice := dead_letters.add(connection, key, event, error)):
            entries.append(notice)
            batch.dead_letter_codes.append(error.code)
    batch.revised = evaluator.save(stored, current, origin)
    shown = {sha for post in current.values() for sha in post.image_hashes}
    previews.add(connection, {sha: jpeg for sha, jpeg in jpegs.items() if sha in shown})
    outbox.add(connection, entries if origin == "stream" else [])
    analyses, groups = released.held_by(stored.values())
    analyses |= {p.analysis_id for each in judged for p in each.pictures or () if p.analysis_id}
    kept_analyses, kept_groups = released.held_by(current.values())
    released.add(connection, analyses - kept_analyses, {*groups, *waves.values()} - kept_groups)
    return batch


def _apply(
    connection: Connection,
    evaluator: BatchEvaluator,
    key: bytes,
    before: Post | None,
    event: Event,
    judgement: Judgement | None,
    now: datetime,
    origin: Origin,
) -> tuple[Post, Error | None]:
    """Return a post as it stands after one event, and the error to keep a dead letter for."""
    post, removal = before, None
    error = judgement.fault if judgement and origin == "stream" else None
    if before and origin == "stream":
        # A decision may be pending. It comes first, or an edit or a delete could slip past it.
        refreshed = evaluator.refreshed(key, before)
        post = before = evaluator.finished(key, refreshed, before, now, is_published=False)
        removal = removal_of(post, evaluator.said_about(key, post))
    if not (post and error and is_refused(event, judgement, post)):
        post, needs_rules = apply_event(post, event, judgement, now, removal)
        if needs_rules:
            post = evaluator.judge_arrival(key, post, before)
        elif post.finding.policy_version is None and post.finding.status == "rejected":
            post = post.with_finding(policy_version=evaluator.policy.version)
    if event.message.event in REPORTS and (received_at := reports.add(connection, key, event)):
        evaluator.reports[key][event.message.event] = received_at
    if post.finding.status == "deleted":
        was_live = before is not None and before.finding.status != "deleted"
        if evaluator.reports.pop(key, {}) or was_live:
            clear_content(connection, [key])
        if post.cursor and event.record.timestamp_ms <= post.cursor.timestamp_ms:
            error = None  # a replay must not bring back a deleted post's payload
    return evaluator.finished(key, post, before, now), error
