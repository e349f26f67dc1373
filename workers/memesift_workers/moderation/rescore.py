"""Apply the live bundle and policy to what was judged before."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

import numpy as np
from sqlalchemy import Connection

from memesift_models.bundles.adjustments import adjust
from memesift_models.bundles.bundle import Bundle
from memesift_models.serving.analysis import name_scores
from memesift_workers.domain.posts import Post
from memesift_workers.moderation.evaluator import BatchEvaluator, Rulebook
from memesift_workers.moderation.reevaluate import AT_ONCE, reevaluate
from memesift_workers.store.bulk import as_vector
from memesift_workers.store.database import Database, sql

_FOLLOWING = """
    SELECT first_seen_at, key, analysis_id FROM items
    WHERE first_seen_at >= :at AND (first_seen_at, key) > (:at, :key) AND first_seen_at < :until
        AND origin = 'stream' AND status = 'ok'
    ORDER BY first_seen_at, key LIMIT :n"""
_SEEN = """
    SELECT id, base_scores, halfvec_send(picture_vector) AS picture,
        halfvec_send(text_vector) AS words
    FROM analyses WHERE id = ANY(:ids) AND base_version = :base"""

_Scores = dict[int | None, tuple[dict, dict[str, float]]]


@dataclass(frozen=True)
class Progress:
    seen: int
    changed: int
    kept_scores: int
    """Another network made their vectors, so only the policy could be applied."""


def rescore(
    database: Database, rulebook: Rulebook, bundle: Bundle, since: datetime, until: datetime
) -> Iterator[Progress]:
    """An item whose action and reasons would stay is left, with the versions that made it."""
    at, key = since, b""
    while True:
        with database.begin() as connection:
            rows = sql(connection, _FOLLOWING, at=at, key=key, until=until, n=AT_ONCE).all()
            if not rows:
                return
            scores = _scores(connection, bundle, {row.analysis_id for row in rows})
            change = partial(_rejudged, scores, bundle.manifest.version)
            revised = reevaluate(connection, rulebook, {bytes(row.key) for row in rows}, change)
        yield Progress(len(rows), len(revised), sum(row.analysis_id not in scores for row in rows))
        at, key, _ = rows[-1]


def _scores(connection: Connection, bundle: Bundle, ids: set[int]) -> _Scores:
    if not (rows := sql(connection, _SEEN, ids=list(ids), base=bundle.manifest.base_version).all()):
        return {}
    heads = bundle.manifest.heads
    vectors = np.array([as_vector(row.picture, row.words) for row in rows])
    scores = adjust(heads, bundle.adjustments, np.array([row.base_scores for row in rows]), vectors)
    return {row.id: name_scores(heads, own) for row, own in zip(rows, scores, strict=True)}


def _rejudged(
    scores: _Scores, version: str, evaluator: BatchEvaluator, key: bytes, item: Post
) -> Post:
    new = item
    if item.context and item.analysis_id in scores and item.finding.model_version != version:
        labels, risk = scores[item.analysis_id]
        context = item.context.model_copy(update={"meme_risk": risk})
        new = replace(item, context=context)
        new = new.with_finding(labels=labels, risk=context.risk, model_version=version)
    new = evaluator.ruled(key, new)
    outcomes = [evaluator.resolved(key, each).finding for each in (item, new)]
    before, after = ((each.action, [(r.code, r.rule) for r in each.reasons]) for each in outcomes)
    return item if before == after else new
