"""Decode a picture once, and take from it all that the later steps need."""

import io
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from memesift_models.media.budget import Budget
from memesift_models.media.decode import Picture, is_blank, resize_square
from memesift_models.media.hashes import distinct, stored_hashes
from memesift_models.media.pdq import dihedral_hashes
from memesift_models.media.qr import MAX_CODES, qr_codes
from memesift_models.ocr.reader import Reader, Reading
from memesift_models.text.captions import letters

MAX_CAPTION = 50_000
MAX_MODEL_FRAMES = 4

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
    """The usable PDQ hashes to match against banks.

    Each distinct frame's comes first. Those of the stored pixels follow, and then the turned and
    mirrored forms of the sampled frames.
    """
    preview: bytes
    """A small JPEG. An animation's sampled frames stand side by side."""
    blank: bool
    partial: bool
    """Whether some of the picture was past a limit, out of time or missing from the file."""
    decode_seconds: float
    ocr_seconds: float
    qr: tuple[str, ...] = ()
    """What the QR codes in its distinct frames say."""


@dataclass(frozen=True)
class _Frame:
    """What is kept of a frame once it has been read."""

    size: tuple[int, int]
    square: np.ndarray
    preview: Image.Image
    blank: bool
    hashes: list[bytes]
    qr: list[str]


class _Recorder:
    """Passes on the frames that are not blank, and keeps what later steps need of every frame."""

    def __init__(self, frames: Iterable[Image.Image], side: int) -> None:
        self.kept: list[_Frame] = []
        self.seconds = 0.0
        self._frames, self._side = frames, side

    def __iter__(self) -> Iterator[Image.Image]:
        start = time.perf_counter()
        for frame in self._frames:
            square, blank = resize_square(frame, self._side), is_blank(frame)
            hashes = [] if blank else dihedral_hashes(frame)
            codes = [] if blank else qr_codes(frame)
            self.kept.append(_Frame(frame.size, square, _reduced(frame), blank, hashes, codes))
            if not blank:
                self.seconds += time.perf_counter() - start
                yield frame
                start = time.perf_counter()
        self.seconds += time.perf_counter() - start


def preprocess(
    data: bytes,
    reader: Reader,
    side: int,
    *,
    seconds: float = 45,
    max_passes: int | None = None,
    clock: Callable[[], float] | None = None,
) -> DecodedPicture:
    """Decode a picture, read its caption and QR codes, hash it, and resize it to `side` pixels.

    The caption gathers the words of every distinct frame. After `seconds`, the step in hand is
    finished, and what was read so far is returned as partial. The seconds are real ones, unless a
    `clock` counts them.

    Raises `TooHeavy` if the picture needs more than `max_passes`: before any OCR if its frames or
    its size show that, or else as soon as its lines have been counted. Raises `Rejected` if the
    picture is at fault, and `Outage` if the reader's service is.
    """
    start, budget = time.perf_counter(), Budget(seconds, max_passes, clock)
    picture = Picture(data, budget)
    # Under a limit on passes the frames are few, so all can be counted before any is read.
    recorder = _Recorder(picture if max_passes is None else list(picture), side)
    before = time.perf_counter()
    readings = reader.read_frames(recorder, budget)
    ocr_seconds = time.perf_counter() - before - recorder.seconds

    shown = [frame for frame in recorder.kept if not frame.blank] or recorder.kept[:1]
    count = min(len(shown), MAX_MODEL_FRAMES)
    sample = [shown[round(at)] for at in np.linspace(0, len(shown) - 1, count)]
    hashes = [bits for frame in shown for bits in frame.hashes[:1]]
    hashes += stored_hashes(picture) if readings else []
    hashes += [bits for frame in sample for bits in frame.hashes]
    lines = _new_lines(readings)
    caption = " ".join(lines)
    too_long = len(caption) > MAX_CAPTION
    codes = tuple(dict.fromkeys(code for frame in shown for code in frame.qr))
    return DecodedPicture(
        caption=caption[:MAX_CAPTION],
        frames=[frame.square for frame in sample],
        reading=readings[0]
        if len(recorder.kept) == len(readings) == 1 and not too_long
        else Reading(
            (caption[:MAX_CAPTION],) if too_long else tuple(lines),
            max((reading.unread_lines for reading in readings), default=0),
            any(reading.unread for reading in readings),
        ),
        size=recorder.kept[-1].size,
        hashes=distinct(hashes),
        preview=_preview([frame.preview for frame in sample]),
        blank=not readings,
        partial=budget.partial or too_long or len(codes) > MAX_CODES,
        decode_seconds=time.perf_counter() - start - ocr_seconds,
        ocr_seconds=ocr_seconds,
        qr=codes[:MAX_CODES],
    )


def _new_lines(readings: list[Reading]) -> list[str]:
    """Gather each frame's lines, without those that an earlier frame had."""
    lines: list[str] = []
    earlier: set[str] = set()
    for reading in readings:
        lines += [line for line in reading.lines if letters(line) not in earlier]
        earlier.update(map(letters, reading.lines))
    return lines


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
