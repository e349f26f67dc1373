"""Decode JPEG XL pictures with libjxl."""

from collections.abc import Callable, Iterator

from PIL import Image

from memesift_core.errors import Rejected
from memesift_models.media.budget import Budget

_SIGNATURES = (b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n")


def is_jpeg_xl(start: bytes) -> bool:
    return start.startswith(_SIGNATURES)


def jpeg_xl_frames(
    data: bytes, admit: Callable[[int, int], object], budget: Budget
) -> Iterator[Image.Image]:
    """Yield the picture, upright. Only an animation's first frame can be had, so it is partial.

    `admit` is given the size before it is decoded. A bad file raises `RuntimeError`.
    """
    try:
        import pylibjxl
    except ImportError:  # it has wheels only for x86-64
        raise Rejected("not_a_picture", "Reading JPEG XL needs pylibjxl installed.") from None

    header = pylibjxl.probe(data)
    admit(header["width"], header["height"])
    budget.partial |= header["have_animation"]
    yield Image.fromarray(pylibjxl.decode(data))
