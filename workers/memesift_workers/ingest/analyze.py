"""The judges' step: score decoded pictures, and join a picture's scores with its post's."""

from collections.abc import Mapping

from memesift_core.errors import Rejected
from memesift_models.ocr.preprocess import DecodedPicture
from memesift_models.serving.analysis import Subject, name_scores
from memesift_workers import metrics
from memesift_workers.domain.analyses import Analysis, NewAnalysis
from memesift_workers.domain.apply_event import Judgement
from memesift_workers.domain.events import Echoed, clean
from memesift_workers.domain.grouping.margins import Line, margin_words, sort_lines
from memesift_workers.domain.policy.facts import Context
from memesift_workers.domain.verdicts import Finding, rejected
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
    scores, margin_risks = judges.score(subjects), judges.word_risks(list(margins.values()))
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
                margin_risk=margin_risk,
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


def judgement_of(
    fetched: Fetched,
    analyses: Mapping[str, Analysis | Rejected],
    text_risks: Mapping[str, dict[str, float] | Rejected],
) -> Judgement | None:
    """Return what the models made of an event, or None if it brings no picture, as a delete."""
    message = fetched.event.message
    known = {name: getattr(message, name) for name in Echoed.model_fields}
    if fetched.picture is None:
        return Judgement(rejected(fetched.error, **known)) if fetched.error else None
    known["image_sha256"] = fetched.sha256
    analysis, text_risk = analyses[fetched.sha256], text_risks[message.text or ""]
    if isinstance(analysis, Rejected):
        return Judgement(rejected(analysis, **known))
    if isinstance(text_risk, Rejected):
        return Judgement(rejected(text_risk, **known))
    values = vars(analysis)
    hidden = {name: values[name] for name in ("margin", "margin_risk", "unread", "partial")}
    context = Context(meme_risk=analysis.risk, text_risk=text_risk, **hidden)
    shown = ("caption", "unread_lines", "labels", "copy_group", "family", "model_version")
    known |= {name: values[name] for name in shown}
    # The post stays in review unless the rules, which come next, allow it.
    finding = Finding(status="ok", action="review", risk=context.risk, **known)
    return Judgement(finding, analysis.id, context)
