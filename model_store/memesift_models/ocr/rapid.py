"""Read text with the PP-OCRv6 models that RapidOCR ships."""

import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from PIL import Image
from rapidocr.utils.process_img import get_rotate_crop_image

from memesift_models.media.budget import Budget
from memesift_models.ocr.detect import Detector
from memesift_models.ocr.lines import TextLine, mirror_boxes, much_is_illegible
from memesift_models.ocr.networks import CpuNetworks, OcrNetworks
from memesift_models.ocr.order import reading_order
from memesift_models.ocr.reader import Reading
from memesift_models.ocr.recognise import Recogniser

MAX_LINES = 1_500

_AREA = 512 * 512
_LEAST_SCALE = 0.6
_FULL_DETAIL = 0.8
_SMALL_LINE = 14
_CONFIDENT = 0.93
_ZOOM = 2
_MARGIN = 16
_BATCH_SIZE = 32
_MIRROR_PROBES = 2

Boxes = np.ndarray | list[np.ndarray]


class RapidReader:
    """A reader that finds lines at a low resolution and reads them at the full one.

    Small print runs together at the low resolution. So the bands that hold small or doubtful lines
    get a second, enlarged pass, and keep whichever reading makes out more. A frame whose lines
    are mostly doubtful is tried in a mirror.
    """

    def __init__(self, networks: OcrNetworks | None = None) -> None:
        """Use these networks. By default they run in this process, on one core."""
        networks = networks or CpuNetworks()
        cv2.setNumThreads(0)
        self._detect = Detector(networks)
        self._recognise = Recogniser(networks)

    def read_frames(self, frames: Iterable[Image.Image], budget: Budget) -> list[Reading]:
        return [self.read(frame, budget) for frame in frames]

    def read(self, frame: Image.Image, budget: Budget | None = None) -> Reading:
        """Read one frame from the top, for as long as the budget lasts."""
        budget, pixels = budget or Budget(), np.asarray(frame)
        scale = min(1, max(_LEAST_SCALE, math.sqrt(_AREA / (frame.width * frame.height))))
        boxes, traces = self._detect(pixels, scale, budget, with_traces=scale < _FULL_DETAIL)
        budget.charge_lines(len(boxes))
        boxes = boxes[np.argsort(boxes[:, 0, 1], kind="stable")]
        first, rest = boxes[:_BATCH_SIZE], boxes[_BATCH_SIZE:MAX_LINES]
        lines = self._read_batch(pixels, first)
        if mirrored := self._is_mirrored(pixels, lines):
            # A watermark or a caption that was added afterwards still reads the usual way.
            unmirrored = [line.mirrored(frame.width) for line in lines]
            pixels, rest = cv2.flip(pixels, 1), mirror_boxes(rest, frame.width)
            lines = self._read_batch(pixels, [line.box for line in unmirrored])
            lines = list(map(_better, lines, unmirrored))
        lines += self._read_lines(pixels, rest, budget)
        doubtful = [(line.top, line.bottom) for line in lines if _needs_second_pass(line, scale)]
        doubtful += [(row, row) for row in traces]
        for top, bottom in _bands(doubtful, _MARGIN / scale, frame.height):
            if budget.cuts_short():
                break
            lines = self._second_pass(pixels, lines, top, bottom, scale, budget)
        lines = [lines[index] for index in reading_order(np.array([line.box for line in lines]))]
        if mirrored:
            lines = [line.mirrored(frame.width) for line in lines]
        legible = [line for line in lines if line.is_text]
        return Reading(
            tuple(line.text for line in legible),
            places=tuple(line.place for line in legible),
            unread_places=tuple(line.place for line in lines if line.is_illegible),
            unread_lines=len(boxes[MAX_LINES:]) + sum(line.is_illegible for line in lines),
            unread=len(boxes) > MAX_LINES or much_is_illegible(lines, min(frame.size)),
        )

    def _is_mirrored(self, pixels: np.ndarray, lines: list[TextLine]) -> bool:
        """Tell whether the largest doubtful lines read well in a mirror, or in one upside down.

        Nothing is read unless a quarter of the text is doubtful, which is rare in ordinary memes.
        """
        wide = sorted((line for line in lines if line.proportion >= 1.5), key=lambda e: -e.area)
        poor = [line for line in wide if line.confidence < 0.9 or line.is_illegible]
        if sum(line.area for line in poor) <= 0.25 * sum(line.area for line in wide):
            return False
        poor, width = poor[:_MIRROR_PROBES], pixels.shape[1]
        probes = self._read_batch(cv2.flip(pixels, 1), [line.mirrored(width).box for line in poor])
        return any(
            probe.confidence >= _CONFIDENT and len(probe.text) >= 3 and not probe.is_illegible
            for probe in probes
        )

    def _second_pass(
        self,
        pixels: np.ndarray,
        lines: list[TextLine],
        top: int,
        bottom: int,
        scale: float,
        budget: Budget,
    ) -> list[TextLine]:
        """Read a band again, enlarged, and replace its doubtful lines if that reads more."""
        near = [line for line in lines if line.bottom > top and line.top < bottom]
        old = [each for each in near if top <= each.top and each.bottom <= bottom]
        old = [line for line in old if _is_doubtful(line, scale)]
        trusted = [line for line in near if line not in old]
        boxes = self._detect(pixels[top:bottom], scale * _ZOOM, budget).boxes
        boxes += np.array([0, top], np.float32)
        fresh = [box for box in boxes[:MAX_LINES] if not _overlaps(box, trusted)]
        budget.charge_lines(max(0, len(fresh) - len(old)))
        new = self._read_lines(pixels, fresh, budget)
        if _letters_read(new) <= _letters_read(old):
            return lines
        new = [line for line in new if line.is_text or _overlaps(line.box, old)]
        return [line for line in lines if line not in old] + new

    def _read_lines(self, pixels: np.ndarray, boxes: Boxes, budget: Budget) -> list[TextLine]:
        lines: list[TextLine] = []
        while len(lines) < len(boxes) and not budget.cuts_short():
            lines += self._read_batch(pixels, boxes[len(lines) : len(lines) + _BATCH_SIZE])
        return lines

    def _read_batch(self, pixels: np.ndarray, boxes: Boxes) -> list[TextLine]:
        """Read each box, and read it again turned round if it reads poorly.

        Text may be upside down, or run up the side where it was taken to run down.
        """
        crops = [get_rotate_crop_image(pixels, box) for box in boxes]
        lines = [
            TextLine(box, *read) for box, read in zip(boxes, self._recognise(crops), strict=True)
        ]
        poor = [index for index, line in enumerate(lines) if _reads_poorly(line)]
        again = self._recognise([cv2.rotate(crops[index], cv2.ROTATE_180) for index in poor])
        for index, read in zip(poor, again, strict=True):
            turned = TextLine(boxes[index], *read)
            if not _reads_poorly(turned) and len(turned.text) >= len(lines[index].text):
                lines[index] = turned
        return lines


def _better(line: TextLine, other: TextLine) -> TextLine:
    """Choose between two readings of one box. The first wins unless the other is plainly right."""
    is_sure = other.confidence >= max(_CONFIDENT, line.confidence)
    return other if is_sure and len(other.text) >= len(line.text) else line


def _is_doubtful(line: TextLine, scale: float) -> bool:
    return line.height * scale < _SMALL_LINE or line.confidence < _CONFIDENT or line.is_illegible


def _needs_second_pass(line: TextLine, scale: float) -> bool:
    """Tell whether to read a line again.

    If the first pass lost no detail, only a poor reading is worth it.
    """
    if scale < _FULL_DETAIL:
        return _is_doubtful(line, scale)
    return _reads_poorly(line)


def _reads_poorly(line: TextLine) -> bool:
    return line.is_illegible or (line.proportion >= 2.5 and line.confidence < 0.9)


def _bands(spans: list[tuple[float, float]], margin: float, height: int) -> list[tuple[int, int]]:
    """Add a margin to spans of rows, and join those that touch."""
    bands: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        top, bottom = max(0, int(start - margin)), min(height, int(end + margin))
        if bands and top <= bands[-1][1]:
            top, bottom = bands[-1][0], max(bottom, bands.pop()[1])
        bands.append((top, bottom))
    return bands


def _overlaps(box: np.ndarray, lines: Sequence[TextLine]) -> bool:
    area = cv2.contourArea(box)
    return any(
        cv2.intersectConvexConvex(box, line.box)[0] > 0.5 * min(area, line.area) for line in lines
    )


def _letters_read(lines: Sequence[TextLine]) -> float:
    return sum(len(line.text) * line.confidence**2 for line in lines if line.is_text)
