"""Take the pictures out of a message's fields."""

import base64
import re
from typing import Any

from memesift_core.errors import Rejected
from memesift_workers.domain.messages import (
    MAX_PICTURE_BYTES,
    MAX_PICTURES,
    Image,
    Message,
    clean,
)

_LIKE_A_PICTURE_FIELD = re.compile(r"(image|img|picture|photo)s?_?(url|base64|b64|data)?s?", re.I)

# A picture as a message gives it: its bytes, its address, or the reason why it cannot be had.
GivenPicture = bytes | str | Rejected


def no_content() -> Rejected:
    return Rejected(
        "no_picture", "The post has no `text`, `images`, `image_base64` or `image_url`."
    )


def too_many_bytes() -> Rejected:
    return Rejected("too_large", f"The picture is larger than {MAX_PICTURE_BYTES:,} bytes.")


def pictures_in(fields: dict[str, Any], message: Message) -> tuple[GivenPicture, ...] | None:
    """Return a message's pictures, or None if it leaves them out. Raises `Rejected`."""
    given: list[GivenPicture] = []
    if fields.get("image_base64") not in (None, ""):
        given.append(_decoded(fields["image_base64"], "image_base64"))
    elif message.image_url:
        given.append(message.image_url)
    if (images := fields.get("images")) is None and not given:
        if message.event == "post" and (name := misnamed_field(fields)):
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


def misnamed_field(fields: dict[str, Any]) -> str | None:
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
    return within_limit(data)


def within_limit(picture: bytes) -> bytes | Rejected:
    return too_many_bytes() if len(picture) > MAX_PICTURE_BYTES else picture
