"""Decode a picture once, and take from it all that the later steps need."""

import time
from dataclasses import dataclass

import numpy as np

from memesift_models.captions import letters
from memesift_models.decode import Picture, is_blank, squeeze
from memesift_models.ocr.reader import Reader

MAX_CAPTION = 50_000
MAX_MODEL_FRAMES = 4


@dataclass(frozen=True)
class Sight:
    caption: str
    frames: list[np.ndarray]
    """For the picture encoder: an animation's distinct frames, evenly sampled."""
    blank: bool
    unread_lines: int
    unread: bool
    """As in a `Reading`, for the worst frame."""
    partial: bool
    """Some of it was past a limit or missing from the file."""
    decode_seconds: float
    ocr_seconds: float


def look(data: bytes, reader: Reader, side: int) -> Sight:
    """The caption gathers the words of every distinct frame. Raises `Rejected` or `Outage`."""
    start, ocr_seconds = time.perf_counter(), 0.0
    picture = Picture(data)
    lines: list[str] = []
    frames, blank_frames, unread_lines, unread = [], [], 0, False
    for frame in picture:
        if is_blank(frame):
            blank_frames.append(squeeze(frame, side))
            continue
        frames.append(squeeze(frame, side))
        before = time.perf_counter()
        reading = reader.read(frame)
        ocr_seconds += time.perf_counter() - before
        earlier = set(map(letters, lines))
        lines += [line for line in reading.lines if letters(line) not in earlier]
        unread_lines = max(unread_lines, reading.unread_lines)
        unread |= reading.unread
    caption = " ".join(lines)
    sample = np.linspace(0, len(frames) - 1, min(len(frames), MAX_MODEL_FRAMES)).round()
    return Sight(
        caption=caption[:MAX_CAPTION],
        frames=[frames[int(index)] for index in sample] or blank_frames[:1],
        blank=not frames,
        unread_lines=unread_lines,
        unread=unread,
        partial=picture.partial or len(caption) > MAX_CAPTION,
        decode_seconds=time.perf_counter() - start - ocr_seconds,
        ocr_seconds=ocr_seconds,
    )
