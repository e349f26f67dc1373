"""Define the interface of an analyzer, and what it takes and returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from memesift_models.bundles.manifest import Head, Manifest


@dataclass(frozen=True)
class Subject:
    """One thing to score: a picture's frames with its caption, or a post's text with no frames."""

    frames: Sequence[np.ndarray]
    words: str


@dataclass(frozen=True)
class Analyses:
    """An analyzer's results. Each array has one row for each subject."""

    model_version: str
    picture_vectors: np.ndarray
    """Unit vectors, or zeros where the subject has no frames."""
    text_vectors: np.ndarray
    template_vectors: np.ndarray
    """Unit vectors of each subject's first frame, which captions and edits hardly move."""
    scores: np.ndarray
    """Every head's scores side by side. `name_scores` splits a row by head."""
    base_scores: np.ndarray
    """The scores before a retrained bundle's adjustments."""

    def arrays(self) -> list[np.ndarray]:
        return [part for part in vars(self).values() if isinstance(part, np.ndarray)]


class Analyzer(Protocol):
    def describe(self) -> Manifest:
        """Return the manifest of the bundle being served. Blocks, and may raise `Outage`."""

    def analyze(self, subjects: Sequence[Subject]) -> Analyses:
        """Score one or more subjects. Blocks, and may raise `Outage`."""


def name_scores(heads: Sequence[Head], row: np.ndarray) -> tuple[dict[str, Any], dict[str, float]]:
    """Split a row of scores into a verdict's `labels` and `risk`."""
    values = iter(row.astype(float).round(4).tolist())
    labels: dict[str, Any] = {}
    risk: dict[str, float] = {}
    for head in heads:
        if head.is_risk:
            risk[head.name] = next(values)
        else:
            scores = {name: next(values) for name in head.classes}
            labels[head.name] = {"label": max(scores, key=scores.__getitem__), "scores": scores}
    return labels, risk
