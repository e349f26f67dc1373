"""The grouping and the tests of the paper on meme similarity and emotion detection."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from memesift_core.errors import UserError

MEMOTION = ("humour", "sarcasm", "offensive", "motivational")
PAPER_COSINE = 0.8
MOST_CHAINED = 30_000

_LEAST_EXPECTED = 5


class Association(NamedTuple):
    label: str
    chi_square: float
    degrees: int
    p: float
    cramers_v: float
    sparse: bool
    """Over a fifth of the cells expect fewer than five memes, so `p` is rough."""


def association(label: str, memes: Sequence[dict[str, str]]) -> Association | None:
    """Of `text_emotion` with a label. None unless each takes two values or more."""
    pairs = [(m["text_emotion"], m[label]) for m in memes if {"text_emotion", label} <= m.keys()]
    table = (
        stats.contingency.crosstab(*zip(*pairs, strict=True)).count if pairs else np.empty((0, 0))
    )
    if min(table.shape) < 2:
        return None
    test = stats.chi2_contingency(table, correction=False)
    sparse = (test.expected_freq < _LEAST_EXPECTED).mean() > 0.2
    size = stats.contingency.association(table, method="cramer")
    return Association(label, test.statistic, test.dof, test.pvalue, size, sparse)


def chained(vectors: np.ndarray) -> np.ndarray:
    """Each meme's group, where any two at the paper's cosine are joined. It compares all pairs."""
    groups = np.full(len(vectors), -1)
    for first in range(len(vectors)):
        frontier = np.array([first] if groups[first] < 0 else [], int)
        while len(frontier):
            groups[frontier] = first
            free = np.flatnonzero(groups < 0)
            near = np.zeros(len(vectors), bool)
            for some in np.array_split(frontier, 1 + len(frontier) // 256):
                near |= (vectors @ vectors[some].T >= PAPER_COSINE).any(1)
            frontier = free[near[free]]
    return groups


def check_chainable(count: int) -> None:
    if count > MOST_CHAINED:
        raise UserError(
            f"The paper's grouping compares all pairs, so it takes {MOST_CHAINED:,} memes at most."
        )
