"""Apply the live bundle and policy to posts that were judged before."""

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
from memesift_workers.moderation.evaluator import BatchEvaluator
from memesift_workers.moderation.reevaluate import AT_ONCE, reevaluate
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store import analyses, posts
from memesift_workers.store.bulk import as_vector
from memesift_workers.store.database import Database

_Scores = dict[int | None, tuple[dict, dict[str, float]]]


@dataclass(frozen=True)
class Progress:
    seen: int
    changed: int
    kept_scores: int
    """Posts whose vectors another network made, so that only the policy could be applied."""


def rescore(
    database: Database, rulebook: Rulebook, bundle: Bundle, since: datetime, until: datetime
) -> Iterator[Progress]:
    """Judge again the posts that were first seen in a time range, a page at a time.

    A post whose action and reasons would stay the same is left with the versions that made it.
    """
    at, key = since, b""
    while True:
        with database.begin() as connection:
            if not (rows := posts.page_after(connection, at, key, until, AT_ONCE)):
                return
            scores = _scores(connection, bundle, {id_ for row in rows for id_ in row.analyses})
            change = partial(_rescored, scores, bundle.manifest.version)
            revised = reevaluate(connection, rulebook, {bytes(row.key) for row in rows}, change)
        kept_scores = sum(not scores.keys() >= set(row.analyses) for row in rows)
        yield Progress(len(rows), len(revised), kept_scores)
        at, key, _ = rows[-1]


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
    outcomes = [evaluator.with_action(key, each).finding for each in (post, new)]
    before, after = ((each.action, [(r.code, r.rule) for r in each.reasons]) for each in outcomes)
    return post if before == after else new


def _with_scores(scores: _Scores, version: str, part: Post) -> Post:
    if not part.context or part.analysis_id not in scores or part.finding.model_version == version:
        return part
    labels, risk = scores[part.analysis_id]
    context = part.context.model_copy(update={"meme_risk": risk})
    part = replace(part, context=context)
    return part.with_finding(labels=labels, risk=context.risk, model_version=version)
