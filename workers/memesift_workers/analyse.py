"""Get each picture's analysis: from the store if its bytes were seen before, else afresh."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from memesift_models.analysis import Analyses, Analyzer, Subject, name_scores
from memesift_models.errors import Outage, Rejected
from memesift_models.look import Sight
from memesift_models.manifest import Manifest
from memesift_workers import metrics
from memesift_workers.events import MAX_TEXT, clean
from memesift_workers.grouping.margins import Line, margin_words, sort_lines
from memesift_workers.readers import Readers
from memesift_workers.store import analyses, previews
from memesift_workers.store.analyses import Analysis, NewAnalysis
from memesift_workers.store.database import Database


@dataclass(frozen=True)
class Models:
    """An analyzer, and the bundle that it served when a batch began."""

    analyzer: Analyzer
    manifest: Manifest

    def score(self, subjects: list[Subject]) -> Analyses:
        """Raises `Outage` if the bundle has been swapped, so that the batch starts over."""
        with metrics.STEP_SECONDS.labels("models").time():
            result = self.analyzer.analyze(subjects)
        if result.model_version != self.manifest.version:
            raise Outage("The served bundle changed in the middle of a batch.")
        return result

    def word_risks(self, texts: Sequence[str]) -> dict[str, dict[str, float]]:
        """Words without a picture are scored by the heads that need none."""
        heads = self.manifest.heads
        names = [head.name for head in heads if head.is_risk and head.reads == "words"]
        risks: dict[str, dict[str, float]] = {"": {}}
        for some in _portions(sorted(set(texts) - {""})):
            result = self.score([Subject([], text) for text in some])
            for text, row in zip(some, result.scores, strict=True):
                _, risk = name_scores(heads, row)
                risks[text] = {name: risk[name] for name in names}
        return risks


def analyse(
    pictures: Mapping[str, bytes], models: Models, readers: Readers, database: Database
) -> tuple[dict[str, Analysis | Rejected], dict[str, bytes]]:
    """Analyses, and the previews that the store lacks.

    All are keyed by SHA-256. Raises `Outage`.
    """
    manifest = models.manifest
    with metrics.STEP_SECONDS.labels("lookup").time(), database.begin() as connection:
        known = analyses.find(connection, list(pictures), readers.name, manifest.version)
        unshown = previews.lacking(connection, known)
    unseen = {sha: data for sha, data in pictures.items() if sha not in known}
    rejections: dict[str, Rejected] = {}
    fresh: dict[str, NewAnalysis] = {}
    try:
        for results in examine(unseen, models, readers):
            rejections |= {sha: e for sha, e in results.items() if isinstance(e, Rejected)}
            fresh |= {sha: new for sha, new in results.items() if isinstance(new, NewAnalysis)}
    finally:  # what was paid for is kept, even if an outage stops the rest
        if in_order := {sha: fresh[sha] for sha in unseen if sha in fresh}:
            with metrics.STEP_SECONDS.labels("group").time(), database.begin() as connection:
                known |= analyses.add(connection, in_order, readers.name, manifest)
            metrics.PICTURES.labels("no").inc(len(in_order))
    metrics.PICTURES.labels("yes").inc(len(pictures) - len(unseen))
    jpegs = {sha: new.preview for sha, new in fresh.items()}
    for sights in readers.look_at({sha: pictures[sha] for sha in unshown}, 1, read=False):
        jpegs |= {sha: sight.preview for sha, sight in sights.items() if isinstance(sight, Sight)}
    return {**known, **rejections}, jpegs


def examine(
    pictures: Mapping[str, bytes], models: Models, readers: Readers
) -> Iterator[dict[str, NewAnalysis | Rejected]]:
    """The models take what is ready while the readers go on, so that no core waits."""
    for results in readers.look_at(pictures, models.manifest.side):
        sights = {key: sight for key, sight in results.items() if isinstance(sight, Sight)}
        rejected = {key: error for key, error in results.items() if isinstance(error, Rejected)}
        yield {**rejected, **(_run_models(sights, models) if sights else {})}


def _run_models(sights: Mapping[str, Sight], models: Models) -> dict[str, NewAnalysis]:
    subjects = [Subject(sight.frames, clean(sight.caption)) for sight in sights.values()]
    result = models.score(subjects)
    lines = [sort_lines(sight.reading, sight.size) for sight in sights.values()]
    # What lies past a limit has no place either, so no look at a preview can vouch for it.
    lines = [
        own + [Line("")] * sight.partial for own, sight in zip(lines, sights.values(), strict=True)
    ]
    margins = list(map(margin_words, lines))
    margin_risks = models.word_risks(margins)
    fresh = {}
    for row, (sha, sight) in enumerate(sights.items()):
        metrics.STEP_SECONDS.labels("decode").observe(sight.decode_seconds)
        metrics.STEP_SECONDS.labels("ocr").observe(sight.ocr_seconds)
        labels, risk = name_scores(models.manifest.heads, result.scores[row])
        fresh[sha] = NewAnalysis(
            caption=subjects[row].words,
            lines=lines[row],
            margin=margins[row],
            margin_risk=margin_risks[margins[row]],
            unread_lines=sight.reading.unread_lines,
            unread=sight.reading.unread,
            partial=sight.partial,
            blank=sight.blank,
            hashes=sight.hashes,
            preview=sight.preview,
            labels=labels,
            risk=risk,
            base_scores=result.base_scores[row].tolist(),
            picture_vector=result.picture_vectors[row],
            text_vector=result.text_vectors[row],
            template_vector=result.template_vectors[row],
        )
    return fresh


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
