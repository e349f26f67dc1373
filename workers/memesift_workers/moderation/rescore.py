"""Apply the live bundle and policy to posts that were judged before.

A rescore goes a page at a time and stores its position, so any process can carry it on.
"""

from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np
from sqlalchemy import Connection, Row

from memesift_core.errors import UserError
from memesift_models.bundles.adjustments import adjust
from memesift_models.bundles.bundle import Bundle
from memesift_models.serving.analysis import name_scores
from memesift_workers.domain.posts import Post
from memesift_workers.moderation.evaluator import BatchEvaluator
from memesift_workers.moderation.reevaluate import AT_ONCE, reevaluate
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store import analyses, changes, posts, rescores
from memesift_workers.store.bulk import as_vector
from memesift_workers.store.database import Database

_Scores = dict[int | None, tuple[dict, dict[str, float]]]


def start_rescore(connection: Connection, who: str, since: datetime, until: datetime) -> int:
    """Start to judge again the posts that were first seen in a time range. Return the number.

    Raises `UserError` if a rescore is running.
    """
    if not (number := rescores.start(connection, who, since, until)):
        raise UserError("A rescore is running already. Wait for its end, or stop it.")
    summary = f"Started a rescore of the posts from {since:%F %R %Z} to {until:%F %R %Z}."
    changes.record(connection, who, "policy", summary)
    return number


def stop_rescore(connection: Connection, who: str, number: int) -> None:
    """End a rescore, if it is still running. What it has changed stays."""
    if job := rescores.lock_running(connection, number):
        rescores.end(connection, number, f"Stopped by {who}")
        changes.record(connection, who, "policy", f"Stopped a rescore after {job.seen:,} posts.")


def rescore_page(connection: Connection, rulebook: Rulebook, bundle: Bundle, job: Row) -> None:
    """Judge the next posts of a rescore whose row is locked, or first count them all.

    A post whose verdict would say the same is left with the versions that made it.
    """
    if job.total is None:
        total = posts.count_readable(connection, job.since, job.until)
        return rescores.advance(connection, job.id, total=total)
    rows = posts.page_after(connection, job.after_time, bytes(job.after_key), job.until, AT_ONCE)
    if not rows:
        return rescores.end(connection, job.id)
    scores = _scores(connection, bundle, {id_ for row in rows for id_ in row.analyses})
    change = partial(_rescored, scores, bundle.manifest.version)
    revised = reevaluate(connection, rulebook, {bytes(row.key) for row in rows}, change)
    kept_scores = sum(not scores.keys() >= set(row.analyses) for row in rows)
    return rescores.advance(
        connection,
        job.id,
        after_time=rows[-1].first_seen_at,
        after_key=rows[-1].key,
        seen=job.seen + len(rows),
        changed=job.changed + len(revised),
        kept_scores=job.kept_scores + kept_scores,
    )


def rescore(
    database: Database,
    rulebook: Rulebook,
    bundle: Bundle,
    who: str,
    since: datetime,
    until: datetime,
) -> Row:
    """Run a rescore to its end and return its row. One that is under way is finished first."""

    def finish(number: int | None) -> None:
        while True:
            with database.begin() as connection:
                if not (job := rescores.lock_running(connection, number)):
                    return
                rescore_page(connection, rulebook, bundle, job)

    finish(None)
    with database.begin() as connection:
        number = start_rescore(connection, who, since, until)
    try:
        finish(number)
    finally:
        with database.begin() as connection:
            stop_rescore(connection, who, number)
    with database.begin() as connection:
        return rescores.find(connection, number)


def _scores(connection: Connection, bundle: Bundle, ids: set[int]) -> _Scores:
    if not (rows := analyses.vectors(connection, ids, bundle.manifest.base_version)):
        return {}
    heads = bundle.manifest.heads
    vectors = np.array([as_vector(row.picture, row.words) for row in rows])
    scores = adjust(heads, bundle.adjustments, np.array([row.base_scores for row in rows]), vectors)
    return {row.id: name_scores(heads, each) for row, each in zip(rows, scores, strict=True)}


def _rescored(
    scores: _Scores, version: str, evaluator: BatchEvaluator, key: bytes, post: Post
) -> Post:
    new = evaluator.with_rules(key, post.map_parts(partial(_with_scores, scores, version)), post)
    if post.finding.source in ("policy", "bank"):  # a moderator's removal keeps its statement
        new = new.with_finding(statement=None, reasons=[])
    outcomes = [evaluator.with_action(key, each).finding for each in (post, new)]
    before, after = (
        (each.action, [(r.code, r.rule) for r in each.reasons], each.statement) for each in outcomes
    )
    return post if before == after else new


def _with_scores(scores: _Scores, version: str, part: Post) -> Post:
    if not part.context or part.analysis_id not in scores or part.finding.model_version == version:
        return part
    labels, risk = scores[part.analysis_id]
    context = part.context.model_copy(update={"meme_risk": risk})
    part = replace(part, context=context)
    return part.with_finding(labels=labels, risk=context.risk, model_version=version)
