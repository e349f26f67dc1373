"""Define the fields and the limits of an incoming message."""

import json
import math
import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, field_validator

MAX_PICTURE_BYTES = 20_000_000
MAX_PICTURES = 20
MAX_ID = 4_096
MAX_TEXT = 100_000
MAX_META_BYTES = 65_536
MAX_NESTING = 32

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_TIME = TypeAdapter(datetime)
_Name = Annotated[str, Field(max_length=512)]
_Address = Annotated[str, Field(max_length=8192)]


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
