"""Call the analyzer, and tell a subject that breaks it from a server that is away."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import stamina

from memesift_core.errors import Outage, Rejected
from memesift_models.bundles.manifest import Manifest
from memesift_models.serving.analysis import Analyses, Analyzer, Subject, name_scores
from memesift_workers import metrics
from memesift_workers.domain.events import MAX_TEXT

# A server that is killed by chance is not killed by the same subject so many times running.
_TRIES = 3
RESTART_SECONDS = 120


class Scored(NamedTuple):
    analyses: Analyses
    row: int


@dataclass(frozen=True)
class Judges:
    """An analyzer, and the bundle that it served when a batch began."""

    analyzer: Analyzer
    manifest: Manifest

    def score(self, subjects: Mapping[str, Subject]) -> dict[str, Scored | Rejected]:
        """Raises `Outage` if the server stays away, or its bundle has been swapped."""
        results: dict[str, Scored | Rejected] = {}
        if together := self._try(list(subjects.values())):
            results |= {key: Scored(together, row) for row, key in enumerate(subjects)}
        else:
            for key, subject in subjects.items():
                alone = next(filter(None, (self._try([subject]) for _ in range(_TRIES))), None)
                message = "The models failed on it, though they work on others."
                results[key] = (
                    Scored(alone, 0) if alone else Rejected("model_failed", message, True)
                )
        return results

    def word_risks(self, texts: Sequence[str]) -> dict[str, dict[str, float] | Rejected]:
        """Words without a picture are scored by the heads that need none."""
        heads = self.manifest.heads
        names = [head.name for head in heads if head.is_risk and head.reads == "words"]
        risks: dict[str, dict[str, float] | Rejected] = {"": {}}
        for some in _portions(sorted(set(texts) - {""})):
            for text, scored in self.score({text: Subject([], text) for text in some}).items():
                if isinstance(scored, Rejected):
                    risks[text] = scored
                else:
                    _, risk = name_scores(heads, scored.analyses.scores[scored.row])
                    risks[text] = {name: risk[name] for name in names}
        return risks

    def _try(self, subjects: list[Subject]) -> Analyses | None:
        """None if they failed, and the analyzer then answered for a harmless one."""
        try:
            with metrics.STEP_SECONDS.labels("models").time():
                result = self.analyzer.analyze(subjects)
        except Outage:
            self._wait_until_well()
            return None
        if result.model_version != self.manifest.version:
            raise Outage("The served bundle changed in the middle of a batch.")
        return result if all(np.isfinite(part).all() for part in result.arrays()) else None

    def _wait_until_well(self) -> None:
        metrics.OUTAGES.inc()
        harmless = Subject([np.zeros((self.manifest.side,) * 2 + (3,), np.uint8)], "hello")
        for attempt in stamina.retry_context(Outage, None, RESTART_SECONDS, wait_max=1):
            with attempt:
                if same := self.analyzer.describe().version == self.manifest.version:
                    self.analyzer.analyze([harmless])
        if not same:
            raise Outage("The served bundle changed in the middle of a batch.")


def _portions(texts: list[str]) -> Iterator[list[str]]:
    """A batch of the longest texts, sent at once, would time out every time that it was tried."""
    portion: list[str] = []
    for text in texts:
        if portion and sum(map(len, portion)) + len(text) > MAX_TEXT:
            yield portion
            portion = []
        portion.append(text)
    if portion:
        yield portion
