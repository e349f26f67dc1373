"""Join the scores of a post's pictures and of its words into one finding, before any rule."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from memesift_core.errors import Rejected
from memesift_models.bundles.manifest import Manifest
from memesift_models.text.language_code import first_language
from memesift_workers.domain.content import Content
from memesift_workers.domain.events import Event
from memesift_workers.domain.given_pictures import no_content
from memesift_workers.domain.policy.facts import Context
from memesift_workers.domain.posts import PICTURE_FIELDS, PictureState
from memesift_workers.domain.verdicts import Error, Finding, ImageFinding, rejected

# A joint reading counts only where it says clearly more than each of its pieces. Otherwise any
# words beside a hateful caption would take that post off its wave's card.
_JOINT_GAIN = 0.2
# Of a long piece, only so many characters at each end are read with the others.
_JOINT_EDGE = 200


class WordScores(NamedTuple):
    """What the heads that read words alone make of a text."""

    labels: dict[str, Any]
    risk: dict[str, float]


Scores = Mapping[str, WordScores | Rejected]


@dataclass(frozen=True)
class Judgement:
    """What the models made of a post's content, before any rule or decision."""

    finding: Finding
    text: str | None = None
    analysis_id: int | None = None
    context: Context | None = None
    pictures: tuple[PictureState, ...] = ()
    fault: Error | None = None
    """The finding's error, unless the message has only kept a picture that was unreadable."""


def texts_to_score(event: Event, content: Content) -> list[str]:
    """Return the texts whose scores `judge` needs."""
    if _error_of(event, content):
        return []
    return [*filter(None, [content.text]), *_joint_readings(content)]


def judge(
    event: Event, content: Content, scores: Scores, manifest: Manifest | None, is_whole: bool = True
) -> Judgement:
    """Judge what a post holds after an event. It `is_whole` unless a picture is still parked."""
    results = {text: scores[text] for text in texts_to_score(event, content)}
    failures = (Error.of(each) for each in results.values() if isinstance(each, Rejected))
    if error := _error_of(event, content) or next(failures, None):
        return _rejection(event, content, error)
    scored = {text: each for text, each in results.items() if isinstance(each, WordScores)}
    words = scored.get(content.text or "", WordScores({}, {}))
    if not content.pictures:
        assert manifest
        return _text_only(content, words, manifest, is_whole)
    joint = [scored[each].risk for each in _joint_readings(content)]
    shared = {"text_risk": words.risk, "joint_risk": _joint_risk(content, words.risk, joint)}
    return _with_pictures(content, shared | ({} if is_whole else {"partial": True}))


def _error_of(event: Event, content: Content) -> Error | None:
    """Return why a post cannot be judged. One readable picture is enough to judge it."""
    if event.error or not (content.text or content.pictures):
        return Error.of(event.error or no_content())
    errors = [each.finding.error for each in content.pictures]
    return errors[0] if errors and all(errors) else None


def _rejection(event: Event, content: Content, error: Error) -> Judgement:
    first, known = next(iter(content.pictures), None), dict(content.echoed)
    known["image_sha256"] = first and first.finding.image_sha256
    is_kept = event.pictures is None and first is not None and error == first.finding.error
    images = [
        ImageFinding(error=each.finding.error or error, image_sha256=each.finding.image_sha256)
        for each in content.pictures
    ]
    if content.lists_pictures or not images:
        known["images"] = images
    states = tuple(PictureState() for _ in known.get("images") or ())
    return Judgement(
        rejected(error, **known), content.text, pictures=states, fault=None if is_kept else error
    )


def _text_only(
    content: Content, words: WordScores, manifest: Manifest, is_whole: bool
) -> Judgement:
    heads = manifest.heads
    context = Context(
        meme_risk={head.name: 0.0 for head in heads if head.is_risk},
        text_risk=words.risk,
        text_only=True,
        blank_labels={
            head.name: list(head.classes)
            for head in heads
            if not head.is_risk and head.name not in words.labels
        },
        partial=not is_whole,
    )
    found = {"labels": words.labels, "model_version": manifest.version, "images": []}
    return Judgement(_unruled(content, context.risk, found), content.text, context=context)


def _with_pictures(content: Content, shared: dict[str, Any]) -> Judgement:
    states = [
        PictureState(
            analysis_id=each.analysis_id,
            context=each.context and each.context.model_copy(update=shared),
        )
        for each in content.pictures
    ]
    first, state = next(
        pair for pair in zip(content.pictures, states, strict=True) if pair[1].context
    )
    assert state.context
    found = {name: getattr(first.finding, name) for name in PICTURE_FIELDS}
    found["model_version"] = first.model_version
    if content.lists_pictures:
        found["images"] = [each.finding for each in content.pictures]
    listed = tuple(states) if content.lists_pictures else ()
    finding = _unruled(content, state.context.risk, found)
    return Judgement(finding, content.text, state.analysis_id, state.context, listed)


def _unruled(content: Content, risk: dict[str, float], found: dict[str, Any]) -> Finding:
    """Build a finding that stays in review unless the rules, which come next, allow it."""
    language = first_language([content.text, *(each.finding.caption for each in content.pictures)])
    known = content.echoed | found
    return Finding(status="ok", action="review", risk=risk, language=language, **known)


def _joint_readings(content: Content) -> list[str]:
    """Return the post's words as a reader meets them: the text above the pictures, and below."""
    captions = dict.fromkeys(each.finding.caption for each in content.pictures)
    pieces = [_edges(each) for each in captions if each]
    if not content.text:
        return [" ".join(pieces)] if len(pieces) > 1 else []
    text = _edges(content.text)
    return [" ".join([text, *pieces]), " ".join([*pieces, text])] if pieces else []


def _edges(text: str) -> str:
    return text if len(text) <= 2 * _JOINT_EDGE else f"{text[:_JOINT_EDGE]} {text[-_JOINT_EDGE:]}"


def _joint_risk(
    content: Content, text_risk: dict[str, float], readings: list[dict[str, float]]
) -> dict[str, float]:
    pieces = [text_risk, *(each.context.picture_risk for each in content.pictures if each.context)]
    highest = {name: max(each[name] for each in readings) for one in readings for name in one}
    return {
        name: score
        for name, score in highest.items()
        if score >= _JOINT_GAIN + max(each.get(name, 0) for each in pieces)
    }
