"""Reproduce the grouping and tests of the paper on meme similarity and emotion detection."""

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
    """The result of a chi-square test between a label and the caption's emotion."""

    label: str
    chi_square: float
    degrees: int
    p: float
    cramers_v: float
    sparse: bool
    """True if over a fifth of the cells expect fewer than five memes, which makes `p` rough."""


def association(label: str, memes: Sequence[dict[str, str]]) -> Association | None:
    """Test whether `text_emotion` is associated with another label.

    Returns None unless each of the two takes at least two values.
    """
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
    """Return each meme's group, joining any two whose cosine is at least `PAPER_COSINE`.

    All pairs are compared, so call `check_chainable` first.
    """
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
    """Raise `UserError` if there are too many memes for `chained` to compare."""
    if count > MOST_CHAINED:
        raise UserError(
            f"The paper's grouping compares all pairs, so it takes {MOST_CHAINED:,} memes at most."
        )
