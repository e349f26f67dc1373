"""Judge posts as the pipeline would, and store nothing of them."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import UTC, datetime

from sqlalchemy import Connection

from memesift_core.errors import Rejected
from memesift_models.bundles.manifest import Manifest
from memesift_workers.domain.analyses import Analysis, NewAnalysis
from memesift_workers.domain.apply_event import apply_event
from memesift_workers.domain.events import Event
from memesift_workers.domain.posts import Post
from memesift_workers.ingest.analyze import analyze
from memesift_workers.ingest.fetch import fetch
from memesift_workers.ingest.group import find_match
from memesift_workers.ingest.judged import judge_posts
from memesift_workers.ingest.judges import Judges
from memesift_workers.ingest.lookup import look_up
from memesift_workers.ingest.pipeline import Pipeline
from memesift_workers.ingest.readers import read_all
from memesift_workers.moderation.evaluator import BatchEvaluator
from memesift_workers.store import text_groups

# No post has this key, so no post's own decisions or reports apply.
_NO_KEY = b"unstored"


def judge_only(pipeline: Pipeline, events: Sequence[Event]) -> list[Post]:
    """Return each event's post under the live policy, the banks and the decisions on its copies.

    Raises `Outage` and `TooHeavy`.
    """
    judges, hosts = pipeline.judges(), pipeline.rulebook.settings.image_url_hosts
    fetched, _ = fetch(events, {}, hosts, None)
    files = {sha: data for each in fetched for sha, data in each.files.items()}
    analyses, unstored = _analyze(pipeline, judges, files) if files else ({}, [])
    judged, now = judge_posts(fetched, {}, analyses, judges, {}), datetime.now(UTC)
    with pipeline.database.begin() as connection:
        waves = text_groups.find(connection, {each.wave for each in judged if each.wave})
        judgements = [each.in_wave(waves) for each in judged]
        evaluator = BatchEvaluator(connection, pipeline.rulebook, [], judgements, False, unstored)
        posts = []
        for event, judgement in zip(events, judgements, strict=True):
            post, needs_rules = apply_event(None, event, judgement, now)
            if needs_rules:
                post = evaluator.judge_arrival(_NO_KEY, post, None)
            posts.append(evaluator.with_action(_NO_KEY, post))
    return posts


def _analyze(
    pipeline: Pipeline, judges: Judges, files: Mapping[str, bytes]
) -> tuple[dict[str, Analysis | Rejected], list[tuple[int, int | None, Sequence[bytes]]]]:
    """Return each file's analysis, and the id, the group and the hashes of those that are new."""
    stored, _ = look_up(pipeline.database, files, pipeline.readers.name, judges.manifest)
    unseen = {sha: data for sha, data in files.items() if sha not in stored}
    results = analyze(read_all(pipeline.readers, unseen, judges.manifest.side), judges)
    analyses: dict[str, Analysis | Rejected] = dict(stored)
    unstored: list[tuple[int, int | None, Sequence[bytes]]] = []
    with pipeline.database.begin() as connection:
        for nth, (sha, new) in enumerate(results.items(), 1):
            if isinstance(new, Rejected):
                analyses[sha] = new
            else:
                analyses[sha] = placed = _placed(connection, sha, new, -nth, judges.manifest)
                unstored.append((placed.id, placed.copy_group, new.hashes))
    return analyses, unstored


def _placed(
    connection: Connection, sha: str, new: NewAnalysis, id_: int, manifest: Manifest
) -> Analysis:
    """Give an analysis the stored group that it would join, if there is one."""
    values = vars(new) | {"id": id_, "model_version": manifest.version}
    if not new.blank:
        member = new.member(sha, manifest)
        values |= find_match(connection, member, manifest.thresholds, {sha: new.preview})._asdict()
    return Analysis(**{each.name: values.get(each.name) for each in fields(Analysis)})  # type: ignore[arg-type]
