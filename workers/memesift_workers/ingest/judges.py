"""Call the analyzer, and distinguish an input that breaks it from a server that is down."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import stamina

from memesift_core.errors import Outage, Rejected
from memesift_models.bundles.manifest import Manifest
from memesift_models.serving.analysis import Analyses, Analyzer, Subject, name_scores
from memesift_workers import metrics
from memesift_workers.domain.judgement import WordScores
from memesift_workers.domain.messages import MAX_TEXT

# An input is rejected only after this many failures in a row, which a chance crash will not cause.
_TRIES = 3
RESTART_SECONDS = 120


class Scored(NamedTuple):
    """One input's result, as a row of its batch's analyses."""

    analyses: Analyses
    row: int


@dataclass(frozen=True)
class Judges:
    """An analyzer, with the manifest of the bundle that it served when the batch began."""

    analyzer: Analyzer
    manifest: Manifest
    on_progress: Callable[[], None] = lambda: None
    """Called after each call to the analyzer, even one that fails."""

    def score(self, subjects: Mapping[str, Subject]) -> dict[str, Scored | Rejected]:
        """Score inputs as one batch. If that fails, score each alone and reject those that fail.

        Raises `Outage` if the server stays down, or if its bundle has been swapped.
        """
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

    def words(self, texts: Iterable[str]) -> dict[str, WordScores | Rejected]:
        """Score texts that have no picture, using only the heads that read words alone."""
        heads = self.manifest.heads
        names = {head.name for head in heads if head.reads == "words"}
        scores: dict[str, WordScores | Rejected] = {"": WordScores({}, {})}
        for batch in _chunks(sorted(set(texts) - {""})):
            for text, scored in self.score({text: Subject([], text) for text in batch}).items():
                if isinstance(scored, Rejected):
                    scores[text] = scored
                else:
                    named = name_scores(heads, scored.analyses.scores[scored.row])
                    scores[text] = WordScores(
                        *({k: v for k, v in each.items() if k in names} for each in named)
                    )
        return scores

    def _try(self, subjects: list[Subject]) -> Analyses | None:
        """Analyze inputs once, and return None if they may be the cause of a failure.

        That is so if a result is not finite, or if the call fails but a harmless input then works.
        """
        try:
            with metrics.STEP_SECONDS.labels("models").time():
                result = self.analyzer.analyze(subjects)
        except Outage:
            self.on_progress()
            self._wait_until_healthy()
            return None
        self.on_progress()
        if result.model_version != self.manifest.version:
            raise Outage("The served bundle changed in the middle of a batch.")
        return result if all(np.isfinite(part).all() for part in result.arrays()) else None

    def _wait_until_healthy(self) -> None:
        """Wait until the analyzer answers a harmless input with the same bundle.

        Raises `Outage` if it stays down, or comes back with another bundle.
        """
        metrics.OUTAGES.inc()
        harmless = Subject([np.zeros((self.manifest.side,) * 2 + (3,), np.uint8)], "hello")
        for attempt in stamina.retry_context(Outage, None, RESTART_SECONDS, wait_max=1):
            with attempt:
                if same := self.analyzer.describe().version == self.manifest.version:
                    self.analyzer.analyze([harmless])
        if not same:
            raise Outage("The served bundle changed in the middle of a batch.")


def _chunks(texts: list[str]) -> Iterator[list[str]]:
    """Split texts into chunks of at most `MAX_TEXT` characters.

    A whole batch of the longest texts, sent at once, would time out on every attempt.
    """
    chunk: list[str] = []
    for text in texts:
        if chunk and sum(map(len, chunk)) + len(text) > MAX_TEXT:
            yield chunk
            chunk = []
        chunk.append(text)
    if chunk:
        yield chunk
