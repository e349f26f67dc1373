"""What an analyzer takes, returns and promises."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from memesift_models.bundles.manifest import Head, Manifest


@dataclass(frozen=True)
class Subject:
    """A picture's frames with its caption, or a post's own words with no frames."""

    frames: Sequence[np.ndarray]
    words: str


@dataclass(frozen=True)
class Analyses:
    """One row for each subject."""

    model_version: str
    picture_vectors: np.ndarray
    """Unit vectors, or zeros where the subject has no frames."""
    text_vectors: np.ndarray
    template_vectors: np.ndarray
    """Unit vectors that captions and edits hardly move, of a subject's first frame."""
    scores: np.ndarray
    """Every head's scores side by side; `name_scores` parts them."""
    base_scores: np.ndarray
    """The same, before a retrained bundle's adjustments."""

    def arrays(self) -> list[np.ndarray]:
        return [part for part in vars(self).values() if isinstance(part, np.ndarray)]


class Analyzer(Protocol):
    def describe(self) -> Manifest:
        """The bundle being served. Blocks, and raises `Outage`."""

    def analyze(self, subjects: Sequence[Subject]) -> Analyses:
        """Score one or more subjects. Blocks, and raises `Outage`."""


def name_scores(heads: Sequence[Head], row: np.ndarray) -> tuple[dict[str, Any], dict[str, float]]:
    """A row of scores as a verdict's `labels` and `risk`."""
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
