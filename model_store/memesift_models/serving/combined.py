"""Serve two bundles as one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from memesift_models.bundles.adjustments import columns
from memesift_models.bundles.manifest import Manifest
from memesift_models.serving.analysis import Analyses, Analyzer, Subject

_PLAIN = {"fusion": None, "layers": ()}


class CombinedAnalyzer:
    """Gives the heads of `other`, and those of `main` that `other` lacks.

    The vectors come from `main`, so the copy groups and families do not depend on `other`.
    """

    def __init__(self, main: Analyzer, other: Analyzer) -> None:
        self._parts = (main, other)
        first, second = main.describe(), other.describe()
        taken = {head.name for head in second.heads}
        kept = [head for head in first.heads if head.name not in taken]
        spans = columns(first.heads)
        self._kept = [n for head in kept for n in range(*spans[head.name].indices(10**6))]
        self._manifest = first.model_copy(
            update={
                "version": f"{first.version}+{second.version}",
                "base": None,
                # The second bundle's heads drop their fusions, which this manifest does not have.
                "heads": (*kept, *(head.model_copy(update=_PLAIN) for head in second.heads)),
                "frame_side": max(first.side, second.side),
            }
        )

    def describe(self) -> Manifest:
        return self._manifest

    def analyze(self, subjects: Sequence[Subject]) -> Analyses:
        main, other = (part.analyze(subjects) for part in self._parts)
        scores = np.hstack([main.scores[:, self._kept], other.scores])
        return replace(
            main, model_version=self._manifest.version, scores=scores, base_scores=scores
        )
