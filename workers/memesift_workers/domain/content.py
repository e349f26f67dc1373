"""Work out what a post holds after a message, which may leave out what stays the same."""

from dataclasses import dataclass, replace
from typing import Any

from memesift_workers.domain.events import Event
from memesift_workers.domain.messages import Echoed
from memesift_workers.domain.ordering import admit_pictures
from memesift_workers.domain.policy.facts import Context
from memesift_workers.domain.posts import PICTURE_FIELDS, Post
from memesift_workers.domain.verdicts import ImageFinding

# A post that was rejected for one of these has shown no picture.
_WITHOUT_PICTURE = ("no_picture", "invalid_json", "unknown_id")


@dataclass(frozen=True)
class Picture:
    """One picture with its scores, or with the error in `finding` if it could not be read."""

    finding: ImageFinding
    analysis_id: int | None = None
    context: Context | None = None
    model_version: str | None = None


@dataclass(frozen=True)
class Content:
    echoed: dict[str, Any]
    text: str | None
    pictures: tuple[Picture, ...]
    lists_pictures: bool


def content_after(before: Post | None, event: Event, given: tuple[Picture, ...] | None) -> Content:
    """Return a post's content if an event takes effect. `given` are the event's own pictures.

    A message that has a picture replaces the whole post. One that has none changes only the fields
    that it names.
    """
    message = event.message
    new = Content(_echoed(message), message.text, given or (), event.lists_pictures)
    whole = replace(new, text=new.text or None)
    if before is None or before.finding.status == "deleted" or event.error:
        return whole
    if admit_pictures(before.cursor, event):
        return _merged(new, _stored(before), new)
    if given:
        return whole
    stored = _stored(before)
    return _merged(stored, new, stored if given is None else new)


def _merged(older: Content, newer: Content, pictures_of: Content) -> Content:
    named = {name: value for name, value in newer.echoed.items() if value is not None}
    text = older.text if newer.text is None else newer.text
    return Content(
        older.echoed | named, text or None, pictures_of.pictures, pictures_of.lists_pictures
    )


def _stored(post: Post) -> Content:
    error = post.finding.error
    has_none = post.is_text_only or (error and error.code in _WITHOUT_PICTURE)
    pictures = () if has_none else tuple(map(_picture_of, post.parts()))
    return Content(_echoed(post.finding), post.text, pictures, bool(post.pictures))


def _picture_of(part: Post) -> Picture:
    fields = {name: getattr(part.finding, name) for name in (*PICTURE_FIELDS, "error")}
    return Picture(
        ImageFinding(**fields), part.analysis_id, part.context, part.finding.model_version
    )


def _echoed(source: Echoed) -> dict[str, Any]:
    return {name: getattr(source, name) for name in Echoed.model_fields}
