"""Decode a picture once, and take from it all that the later steps need."""

import io
import time
from dataclasses import dataclass

import numpy as np
from PIL import Image

from memesift_models.media.decode import Picture, is_blank, resize_square
from memesift_models.media.pdq import usable_hash
from memesift_models.ocr.reader import Reader, Reading
from memesift_models.text.captions import letters

MAX_CAPTION = 50_000
MAX_MODEL_FRAMES = 4
MAX_SECONDS = 40

_PREVIEW_SIDE = 400
_PREVIEW_LENGTH = 6_000


@dataclass(frozen=True)
class DecodedPicture:
    """Everything that later steps need from a picture file."""

    caption: str
    frames: list[np.ndarray]
    """The picture encoder's input. An animation's distinct frames are evenly sampled."""
    reading: Reading
    """What OCR read.

    A still picture's reading says where each line is. An animation's has the lines of every frame,
    without positions.
    """
    size: tuple[int, int]
    hashes: list[bytes]
    """The PDQ hash of each distinct frame whose hash is usable."""
    preview: bytes
    """A small JPEG. An animation's sampled frames stand side by side."""
    blank: bool
    partial: bool
    """Whether some of the picture was past a limit or missing from the file."""
    decode_seconds: float
    ocr_seconds: float


def preprocess(data: bytes, reader: Reader, side: int) -> DecodedPicture:
    """Decode a picture, read its caption, hash it, and resize its frames to `side` pixels.

    The caption gathers the words of every distinct frame. Raises `Rejected` if the picture is at
    fault, and `Outage` if the reader's service is.
    """
    start, ocr_seconds = time.perf_counter(), 0.0
    picture = Picture(data)
    lines: list[str] = []
    earlier: set[str] = set()
    hashes: list[bytes] = []
    frames, small, readings = [], [], []
    for frame in picture:
        if time.perf_counter() - start > MAX_SECONDS:
            picture.partial = True
            break
        frames.append(resize_square(frame, side))
        small.append(_reduced(frame))
        before = time.perf_counter()
        readings.append(None if is_blank(frame) else reader.read(frame))
        ocr_seconds += time.perf_counter() - before
        if reading := readings[-1]:
            lines += [line for line in reading.lines if letters(line) not in earlier]
            earlier.update(map(letters, reading.lines))
            hashes += filter(None, [usable_hash(frame)])
    caption, read = " ".join(lines), [reading for reading in readings if reading]
    shown = [index for index, reading in enumerate(readings) if reading] or [0]
    count = min(len(shown), MAX_MODEL_FRAMES)
    sample = [shown[round(at)] for at in np.linspace(0, len(shown) - 1, count)]
    too_long = len(caption) > MAX_CAPTION
    return DecodedPicture(
        caption=caption[:MAX_CAPTION],
        frames=[frames[index] for index in sample],
        reading=read[0]
        if len(frames) == len(read) == 1 and not too_long
        else Reading(
            (caption[:MAX_CAPTION],) if too_long else tuple(lines),
            max((reading.unread_lines for reading in read), default=0),
            any(reading.unread for reading in read),
        ),
        size=frame.size,
        hashes=hashes,
        preview=_preview([small[index] for index in sample]),
        blank=not read,
        partial=picture.partial or too_long,
        decode_seconds=time.perf_counter() - start - ocr_seconds,
        ocr_seconds=ocr_seconds,
    )


def _reduced(frame: Image.Image) -> Image.Image:
    """Shrink a frame for the preview by its short side, so that a long screenshot is legible."""
    scale = min(1, _PREVIEW_SIDE / min(frame.size), _PREVIEW_LENGTH / max(frame.size))
    size = (max(1, round(frame.width * scale)), max(1, round(frame.height * scale)))
    return frame.resize(size, Image.Resampling.BILINEAR)


def _preview(frames: list[Image.Image]) -> bytes:
    width, height = frames[0].size
    sheet = Image.new("RGB", (width * min(len(frames), 2), height * ((len(frames) + 1) // 2)))
    for index, frame in enumerate(frames):
        sheet.paste(frame, (index % 2 * width, index // 2 * height))
    file = io.BytesIO()
    sheet.save(file, "JPEG", quality=65)
    return file.getvalue()
