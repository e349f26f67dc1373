"""The judges' step: score decoded pictures, and describe each event's pictures by their scores."""

from collections.abc import Mapping

from memesift_core.errors import Rejected
from memesift_models.ocr.preprocess import DecodedPicture
from memesift_models.serving.analysis import Subject, name_scores
from memesift_workers import metrics
from memesift_workers.domain.analyses import Analysis, NewAnalysis
from memesift_workers.domain.content import Picture
from memesift_workers.domain.grouping.margins import Line, margin_words, sort_lines
from memesift_workers.domain.messages import clean
from memesift_workers.domain.policy.facts import Context
from memesift_workers.domain.posts import PICTURE_FIELDS
from memesift_workers.domain.verdicts import Error, ImageFinding
from memesift_workers.ingest.fetch import Fetched
from memesift_workers.ingest.judges import Judges


def analyze(
    decoded: Mapping[str, DecodedPicture | Rejected], judges: Judges
) -> dict[str, NewAnalysis | Rejected]:
    """Score each picture with its caption, and its margin apart. Raises `Outage`."""
    results: dict[str, NewAnalysis | Rejected] = {
        key: error for key, error in decoded.items() if isinstance(error, Rejected)
    }
    pictures = {key: each for key, each in decoded.items() if isinstance(each, DecodedPicture)}
    if not pictures:
        return results
    subjects = {key: Subject(each.frames, clean(each.caption)) for key, each in pictures.items()}
    # A picture that was only partly read gets an empty line without a position. Grouping then never
    # takes it for a copy just because the previews agree.
    lines = {k: sort_lines(p.reading, p.size) + [Line("")] * p.partial for k, p in pictures.items()}
    margins = {key: margin_words(each) for key, each in lines.items()}
    scores, margin_risks = judges.score(subjects), judges.words(margins.values())
    for key, picture in pictures.items():
        metrics.STEP_SECONDS.labels("decode").observe(picture.decode_seconds)
        metrics.STEP_SECONDS.labels("ocr").observe(picture.ocr_seconds)
        scored, margin_risk = scores[key], margin_risks[margins[key]]
        if isinstance(scored, Rejected):
            results[key] = scored
        elif isinstance(margin_risk, Rejected):
            results[key] = margin_risk
        else:
            outputs, row = scored
            labels, risk = name_scores(judges.manifest.heads, outputs.scores[row])
            results[key] = NewAnalysis(
                caption=subjects[key].words,
                lines=lines[key],
                margin=margins[key],
                margin_risk=margin_risk.risk,
                qr=list(map(clean, picture.qr)),
                unread_lines=picture.reading.unread_lines,
                unread=picture.reading.unread,
                partial=picture.partial,
                blank=picture.blank,
                hashes=picture.hashes,
                preview=picture.preview,
                labels=labels,
                risk=risk,
                base_scores=outputs.base_scores[row].tolist(),
                picture_vector=outputs.picture_vectors[row],
                text_vector=outputs.text_vectors[row],
                template_vector=outputs.template_vectors[row],
            )
    return results


def pictures_of(
    fetched: Fetched, analyses: Mapping[str, Analysis | Rejected]
) -> tuple[Picture, ...] | None:
    """Return an event's own pictures as the models saw them, or None if it leaves them out."""
    if fetched.pictures is None:
        return None
    pairs = zip(fetched.hashes, fetched.pictures, strict=True)
    return tuple(
        _picture(sha, data if isinstance(data, Rejected) else analyses[sha or ""])
        for sha, data in pairs
    )


def _picture(sha: str | None, analysis: Analysis | Rejected) -> Picture:
    if isinstance(analysis, Rejected):
        return Picture(ImageFinding(image_sha256=sha, error=Error.of(analysis)))
    values = vars(analysis) | {"image_sha256": sha}
    hidden = {name: values[name] for name in ("margin", "margin_risk", "qr", "unread", "partial")}
    finding = ImageFinding(**{name: values[name] for name in PICTURE_FIELDS})
    context = Context(meme_risk=analysis.risk, **hidden)
    return Picture(finding, analysis.id, context, analysis.model_version)
