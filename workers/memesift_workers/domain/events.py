"""Parse the records of `memes.incoming`. Bad input never raises: its event holds the error."""

import base64
import hashlib
import json
import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, field_validator

from memesift_core.errors import Rejected, first_problem

MAX_PICTURE_BYTES = 20_000_000
MAX_PICTURES = 20
MAX_ID = 4_096
MAX_TEXT = 100_000
MAX_META_BYTES = 65_536
MAX_NESTING = 32

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*[{\[]")
# A zero byte and a schema's id. A clip starts with zeros too, but then names its first box.
_CONFLUENT_HEADER = re.compile(rb'\x00.{4}(?=\s*\{\s*["}])', re.DOTALL)
_TIME = TypeAdapter(datetime)
_Name = Annotated[str, Field(max_length=512)]
_Address = Annotated[str, Field(max_length=8192)]
_LIKE_A_PICTURE_FIELD = re.compile(r"(image|img|picture|photo)s?_?(url|base64|b64|data)?s?", re.I)

# A picture as a message gives it: its bytes, its address, or the reason why it cannot be had.
GivenPicture = bytes | str | Rejected


@dataclass(frozen=True)
class KafkaRecord:
    """A Kafka record. A `value` of None is a tombstone."""

    topic: str
    partition: int
    offset: int
    timestamp_ms: int
    key: bytes | None
    value: bytes | None


class Echoed(BaseModel):
    """The fields of an incoming message that are returned unchanged in its verdict."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    post_id: _Name | None = None
    author: _Name | None = None
    channel: _Name | None = None
    created_at: int | float | str | None = None
    meta: Any = None
    link: _Address | None = None


class Message(Echoed):
    """A JSON message on `memes.incoming`: a post, a delete, a report or an appeal.

    A post has `text`, pictures, or both. Unknown fields are ignored.
    """

    id: Annotated[str, Field(max_length=MAX_ID)] | None = None
    event: Literal["post", "delete", "report", "appeal"] = "post"
    image_url: _Address | None = None
    text: Annotated[str, Field(max_length=MAX_TEXT)] | None = None
    version: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    reason: Annotated[str, Field(max_length=MAX_TEXT)] | None = None
    reporter: _Name | None = None

    @field_validator("event", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @field_validator("created_at")
    @classmethod
    def _is_a_time(cls, value: float | str | None) -> float | str | None:
        try:
            as_time(value)
        except (ValueError, OverflowError):
            raise ValueError("write the time in ISO 8601 or as a Unix time") from None
        return value

    @field_validator("meta")
    @classmethod
    def _is_small(cls, value: Any) -> Any:
        if len(json.dumps(value, ensure_ascii=False).encode()) > MAX_META_BYTES:
            raise ValueError(f"it is larger than {MAX_META_BYTES:,} bytes")
        return value


class Image(BaseModel):
    """One of a post's `images`. It has either `base64` or `url`."""

    base64: str | None = None
    url: _Address | None = None


class MessageWithPictures(Message):
    """A JSON message on `memes.incoming`: a post, a delete, a report or an appeal."""

    image_base64: str | None = None
    images: Annotated[list[Image], Field(max_length=MAX_PICTURES)] | None = None


@dataclass(frozen=True)
class Event:
    """A parsed record: its message and pictures, or the error for which it is rejected."""

    id: str
    record: KafkaRecord
    message: Message
    digest: str
    """A hash of the record's value, by which a redelivery is recognized."""
    pictures: tuple[GivenPicture, ...] | None = None
    """None if the message leaves them out, so that a stored post keeps its own."""
    lists_pictures: bool = False
    """True if the message has `images`, so its verdict has them too."""
    error: Rejected | None = None
    late: bool = False
    """True if the event was parked, so messages handled meanwhile are newer than it."""

    @property
    def names_post_id(self) -> bool:
        """Tell whether it is a delete, a report or an appeal for every post with its `post_id`."""
        message = self.message
        if message.event == "post" or message.id or not message.post_id or self.pictures:
            return False
        return not self.record.key or self.id == message.post_id


def parse(record: KafkaRecord, may_be_json: bool = True) -> Event:
    """Parse a record whose value is JSON, a picture's raw bytes, or a tombstone (a delete).

    JSON may come in Confluent's framing, whose schema id is ignored.

    The event's id is the message's `id`, else the record's key, else the record's position.
    """
    value = record.value
    if may_be_json and value and (header := _CONFLUENT_HEADER.match(value)):
        value = value[header.end() :]
    message, error = Message(), None
    pictures: tuple[GivenPicture, ...] | None = None
    fields: dict[str, Any] = {}
    if value is None:
        message = Message(event="delete")
    elif not (may_be_json and _JSON_START.match(value)):
        pictures = (_within_limit(value),)
    else:
        try:
            fields = _json_object(value)
            message, error = _validate(fields)
            if error is None and message.event != "delete":
                pictures = _pictures(fields, message)
        except Rejected as rejection:
            error = rejection
    lists_pictures = pictures is not None and fields.get("images") is not None
    if pictures and not lists_pictures and isinstance(pictures[0], Rejected):
        error = pictures[0]
    key = clean((record.key or b"").decode(errors="backslashreplace"))
    if not message.id and len(key) > MAX_ID:
        key = ""
        error = Rejected("invalid_message", f"The key is longer than {MAX_ID:,} characters.")
    if error:
        had_any = pictures or any(map(fields.get, ("images", "image_base64", "image_url")))
        pictures, lists_pictures = (error,) if had_any or _misnamed(fields) else None, False
    return Event(
        id=message.id or key or f"{record.topic}:{record.partition}:{record.offset}",
        record=record,
        # A delete or report that is invalid must not take effect.
        message=message.model_copy(update={"event": "post"}) if error else message,
        digest=hashlib.sha256(record.value or b"").hexdigest()[:32],
        pictures=pictures,
        lists_pictures=lists_pictures,
        error=error,
    )


def no_content() -> Rejected:
    return Rejected(
        "no_picture", "The post has no `text`, `images`, `image_base64` or `image_url`."
    )


def too_many_bytes() -> Rejected:
    return Rejected("too_large", f"The picture is larger than {MAX_PICTURE_BYTES:,} bytes.")


def as_time(value: float | str | None) -> datetime | None:
    """Convert an ISO 8601 or Unix time to UTC. A time without a zone is taken to be in UTC."""
    if value is None:
        return None
    time = _TIME.validate_python(value)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def clean(value: Any, depth: int = 0) -> Any:
    """Replace what Postgres cannot store: NUL, lone surrogates, NaN and infinity."""
    if depth > MAX_NESTING:
        raise ValueError(f"it is nested more than {MAX_NESTING} deep")
    match value:
        case str():
            return _UNSTORABLE.sub("\ufffd", value)
        case float() if not math.isfinite(value):
            return None
        case list():
            return [clean(item, depth + 1) for item in value]
        case dict():
            return {clean(key): clean(item, depth + 1) for key, item in value.items()}
    return value


def _json_object(value: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(value)
    except (ValueError, RecursionError) as error:
        raise Rejected("invalid_json", f"The message is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise Rejected("invalid_message", "The message is a JSON list, not one object.")
    return fields


def _validate(fields: dict[str, Any]) -> tuple[Message, Rejected | None]:
    """Validate a message's fields, and return the message with the error, if there is one.

    An invalid field is dropped and the others are kept, so that the platform can still match the
    rejection's verdict to its post.
    """
    known, cause = {}, None
    for name in Message.model_fields:
        # An empty `text` is kept, because in an edit it takes the post's text away.
        if fields.get(name) not in (None, "") or (name, fields.get(name)) == ("text", ""):
            try:
                known[name] = clean(fields[name])
            except ValueError as error:
                cause = f"`{name}`: {error}."
    try:
        message = Message.model_validate(known)
    except ValidationError as error:
        cause = first_problem(error)
        faulty = {problem["loc"][0] for problem in error.errors()}
        message = Message.model_validate({k: v for k, v in known.items() if k not in faulty})
    return message, Rejected("invalid_message", f"Field {cause}") if cause else None


def _pictures(fields: dict[str, Any], message: Message) -> tuple[GivenPicture, ...] | None:
    """Return a message's pictures, or None if it leaves them out. Raises `Rejected`."""
    given: list[GivenPicture] = []
    if fields.get("image_base64") not in (None, ""):
        given.append(_decoded(fields["image_base64"], "image_base64"))
    elif message.image_url:
        given.append(message.image_url)
    if (images := fields.get("images")) is None and not given:
        if message.event == "post" and (name := _misnamed(fields)):
            cause = f"Field `{name}` is not known. Use `images`, `image_base64` or `image_url`."
            raise Rejected("no_picture", cause)
        if message.event == "post" and message.text is None:
            raise no_content()
        return None
    if not isinstance(images := [] if images is None else images, list):
        raise Rejected("invalid_message", "Field `images`: it must be a list.")
    if len(given) + len(images) > MAX_PICTURES:
        raise Rejected("too_large", f"The post has more than {MAX_PICTURES} pictures.")
    return (*given, *(_listed(each, f"images.{nth}") for nth, each in enumerate(images)))


def _listed(entry: Any, name: str) -> GivenPicture:
    shape = f'Field `{name}`: it must be {{"base64": ...}} or {{"url": ...}}.'
    if not (isinstance(entry, dict) and (entry.get("base64") or entry.get("url"))):
        raise Rejected("invalid_message", shape)
    if entry.get("base64"):
        return _decoded(entry["base64"], f"{name}.base64")
    try:
        return Image(url=clean(entry["url"])).url or ""
    except ValueError:
        raise Rejected(
            "invalid_message", f"Field `{name}.url`: it must be text of at most 8,192 characters."
        ) from None


def _misnamed(fields: dict[str, Any]) -> str | None:
    """Return a field that seems to hold a picture, which would otherwise pass as unseen."""
    filled = (
        name for name, value in fields.items() if value and isinstance(value, str | list | dict)
    )
    return next(filter(_LIKE_A_PICTURE_FIELD.fullmatch, filled), None)


def _decoded(encoded: Any, name: str) -> bytes | Rejected:
    """Decode base64, which may be URL-safe, unpadded or a data URL. Raises `Rejected`."""
    try:
        bare = "".join(encoded.rpartition("base64,")[2].split()).rstrip("=")
        data = base64.b64decode(bare + "=" * (-len(bare) % 4), altchars=b"-_", validate=True)
    except (AttributeError, ValueError):
        raise Rejected("invalid_base64", f"Field `{name}` is not base64.") from None
    return _within_limit(data)


def _within_limit(picture: bytes) -> bytes | Rejected:
    return too_many_bytes() if len(picture) > MAX_PICTURE_BYTES else picture
