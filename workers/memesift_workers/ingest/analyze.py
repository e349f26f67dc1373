"""Get each picture's analysis: from the store if its bytes were seen before, else afresh."""

from collections.abc import Iterator, Mapping

from memesift_core.errors import Rejected
from memesift_models.ocr.preprocess import DecodedPicture
from memesift_models.serving.analysis import Subject, name_scores
from memesift_workers import metrics
from memesift_workers.domain.events import clean
from memesift_workers.domain.grouping.margins import Line, margin_words, sort_lines
from memesift_workers.ingest.judges import Judges
from memesift_workers.ingest.readers import Readers
from memesift_workers.store import analyses, previews
from memesift_workers.store.analyses import Analysis, NewAnalysis
from memesift_workers.store.database import Database


def analyse(
    pictures: Mapping[str, bytes], models: Judges, readers: Readers, database: Database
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
    for sights in readers.preprocess({sha: pictures[sha] for sha in unshown}, 1, read=False):
        jpegs |= {
            sha: sight.preview for sha, sight in sights.items() if isinstance(sight, DecodedPicture)
        }
    return {**known, **rejections}, jpegs


def examine(
    pictures: Mapping[str, bytes], models: Judges, readers: Readers
) -> Iterator[dict[str, NewAnalysis | Rejected]]:
    """The models take what is ready while the readers go on, so that no core waits."""
    for results in readers.preprocess(pictures, models.manifest.side):
        sights = {key: sight for key, sight in results.items() if isinstance(sight, DecodedPicture)}
        rejected = {key: error for key, error in results.items() if isinstance(error, Rejected)}
        yield {**rejected, **(_run_models(sights, models) if sights else {})}


def _run_models(
    sights: Mapping[str, DecodedPicture], models: Judges
) -> dict[str, NewAnalysis | Rejected]:
    subjects = {key: Subject(sight.frames, clean(sight.caption)) for key, sight in sights.items()}
    # What lies past a limit has no place either, so no look at a preview can vouch for it.
    lines = {k: sort_lines(s.reading, s.size) + [Line("")] * s.partial for k, s in sights.items()}
    margins = {key: margin_words(own) for key, own in lines.items()}
    scores, margin_risks = models.score(subjects), models.word_risks(list(margins.values()))
    fresh: dict[str, NewAnalysis | Rejected] = {}
    for key, sight in sights.items():
        metrics.STEP_SECONDS.labels("decode").observe(sight.decode_seconds)
        metrics.STEP_SECONDS.labels("ocr").observe(sight.ocr_seconds)
        scored, margin_risk = scores[key], margin_risks[margins[key]]
        if isinstance(scored, Rejected):
            fresh[key] = scored
        elif isinstance(margin_risk, Rejected):
            fresh[key] = margin_risk
        else:
            result, row = scored
            labels, risk = name_scores(models.manifest.heads, result.scores[row])
            fresh[key] = NewAnalysis(
                caption=subjects[key].words,
                lines=lines[key],
                margin=margins[key],
                margin_risk=margin_risk,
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
