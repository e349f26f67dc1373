"""Get each picture's analysis: from the store if its bytes were seen before, else afresh."""

from collections.abc import Mapping

from memesift_models.analysis import Analyses, Analyzer, Subject, name_scores
from memesift_models.errors import Outage, Rejected
from memesift_models.look import Sight
from memesift_models.manifest import Manifest
from memesift_models.sketch import sketch
from memesift_workers import metrics
from memesift_workers.events import clean
from memesift_workers.readers import Readers
from memesift_workers.store import analyses
from memesift_workers.store.analyses import Analysis, NewAnalysis
from memesift_workers.store.database import Database


def analyse(
    pictures: Mapping[str, bytes],
    manifest: Manifest,
    readers: Readers,
    analyzer: Analyzer,
    database: Database,
) -> dict[str, Analysis | Rejected]:
    """`pictures` and the result are keyed by SHA-256. Raises `Outage`."""
    with metrics.STEP_SECONDS.labels("lookup").time(), database.begin() as connection:
        known = analyses.find(connection, list(pictures), readers.name, manifest.version)
    unseen = {sha: data for sha, data in pictures.items() if sha not in known}
    rejections: dict[str, Rejected] = {}
    fresh: dict[str, NewAnalysis] = {}
    try:
        # The models take what is ready while the readers go on, so that no core waits.
        for results in readers.look_at(unseen, manifest.encoders.picture_side):
            rejections |= {sha: e for sha, e in results.items() if isinstance(e, Rejected)}
            if sights := {sha: s for sha, s in results.items() if isinstance(s, Sight)}:
                fresh |= _run_models(sights, manifest, analyzer)
    finally:  # what was paid for is kept, even if an outage stops the rest
        if in_order := {sha: fresh[sha] for sha in unseen if sha in fresh}:
            with metrics.STEP_SECONDS.labels("group").time(), database.begin() as connection:
                known |= analyses.add(connection, in_order, readers.name, manifest)
            metrics.PICTURES.labels("no").inc(len(in_order))
    metrics.PICTURES.labels("yes").inc(len(pictures) - len(unseen))
    return {**known, **rejections}


def score(subjects: list[Subject], manifest: Manifest, analyzer: Analyzer) -> Analyses:
    """Raises `Outage` if the bundle has been swapped, so that the batch starts over."""
    with metrics.STEP_SECONDS.labels("models").time():
        result = analyzer.analyze(subjects)
    if result.model_version != manifest.version:
        raise Outage("The served bundle changed in the middle of a batch.")
    return result


def _run_models(
    sights: Mapping[str, Sight], manifest: Manifest, analyzer: Analyzer
) -> dict[str, NewAnalysis]:
    subjects = [Subject(sight.frames, clean(sight.caption)) for sight in sights.values()]
    result = score(subjects, manifest, analyzer)
    fresh = {}
    for row, (sha, sight) in enumerate(sights.items()):
        metrics.STEP_SECONDS.labels("decode").observe(sight.decode_seconds)
        metrics.STEP_SECONDS.labels("ocr").observe(sight.ocr_seconds)
        labels, risk = name_scores(manifest.heads, result.scores[row])
        fresh[sha] = NewAnalysis(
            caption=subjects[row].words,
            unread_lines=sight.unread_lines,
            unread=sight.unread,
            partial=sight.partial,
            labels=labels,
            risk=risk,
            sketch=None if sight.blank else sketch(sight.frames[0]),
            picture_vector=result.picture_vectors[row],
            text_vector=result.text_vectors[row],
        )
    return fresh
