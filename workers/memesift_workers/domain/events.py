"""Parse the records of `memes.incoming`. Bad input never raises: its event holds the error."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from memesift_core.errors import Rejected, first_problem
from memesift_workers.domain.given_pictures import (
    GivenPicture,
    misnamed_field,
    pictures_in,
    within_limit,
)
from memesift_workers.domain.messages import MAX_ID, Message, clean

_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*[{\[]")
# A zero byte and a schema's id. A clip starts with zeros too, but then names its first box.
_CONFLUENT_HEADER = re.compile(rb'\x00.{4}(?=\s*\{\s*["}])', re.DOTALL)


@dataclass(frozen=True)
class KafkaRecord:
    """A Kafka record. A `value` of None is a tombstone."""

    topic: str
    partition: int
    offset: int
    timestamp_ms: int
    key: bytes | None
    value: bytes | None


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
        pictures = (within_limit(value),)
    else:
        try:
            fields = _json_object(value)
            message, error = _validate(fields)
            if error is None and message.event != "delete":
                pictures = pictures_in(fields, message)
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
        pictures, lists_pictures = (error,) if had_any or misnamed_field(fields) else None, False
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
