"""Read text with the PP-OCRv6 models that RapidOCR ships."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image
from rapidocr.utils.process_img import get_rotate_crop_image

from memesift_models.ocr.detect import Detector
from memesift_models.ocr.lines import TextLine, much_is_illegible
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

Boxes = np.ndarray | list[np.ndarray]


class RapidReader:
    """A reader that finds lines at a low resolution and reads them at the full one.

    Small print runs together at the low resolution. So the bands that hold small or doubtful lines
    get a second, enlarged pass, and keep whichever reading makes out more.
    """

    def __init__(self, networks: OcrNetworks | None = None) -> None:
        """Use these networks. By default they run in this process, on one core."""
        networks = networks or CpuNetworks()
        cv2.setNumThreads(0)
        self._detect = Detector(networks)
        self._recognise = Recogniser(networks)

    def read(self, frame: Image.Image) -> Reading:
        pixels = np.asarray(frame)
        scale = min(1, max(_LEAST_SCALE, math.sqrt(_AREA / (frame.width * frame.height))))
        boxes, traces = self._detect(pixels, scale, with_traces=scale < _FULL_DETAIL)
        lines = self._read_lines(pixels, boxes[:MAX_LINES])
        doubtful = [(line.top, line.bottom) for line in lines if _needs_second_pass(line, scale)]
        doubtful += [(row, row) for row in traces]
        for top, bottom in _bands(doubtful, _MARGIN / scale, frame.height):
            lines = self._second_pass(pixels, lines, top, bottom, scale)
        order = reading_order(np.array([line.box for line in lines]))
        legible = [lines[index] for index in order if lines[index].is_text]
        return Reading(
            tuple(line.text for line in legible),
            places=tuple(line.place for line in legible),
            unread_places=tuple(line.place for line in lines if line.is_illegible),
            unread_lines=len(boxes[MAX_LINES:]) + sum(line.is_illegible for line in lines),
            unread=len(boxes) > MAX_LINES or much_is_illegible(lines, min(frame.size)),
        )

    def _second_pass(
        self, pixels: np.ndarray, lines: list[TextLine], top: int, bottom: int, scale: float
    ) -> list[TextLine]:
        """Read a band again, enlarged, and replace its doubtful lines if that reads more."""
        near = [line for line in lines if line.bottom > top and line.top < bottom]
        old = [each for each in near if top <= each.top and each.bottom <= bottom]
        old = [line for line in old if _is_doubtful(line, scale)]
        trusted = [line for line in near if line not in old]
        boxes = self._detect(pixels[top:bottom], scale * _ZOOM).boxes
        boxes += np.array([0, top], np.float32)
        new = self._read_lines(pixels, [b for b in boxes[:MAX_LINES] if not _overlaps(b, trusted)])
        if _letters_read(new) <= _letters_read(old):
            return lines
        new = [line for line in new if line.is_text or _overlaps(line.box, old)]
        return [line for line in lines if line not in old] + new

    def _read_lines(self, pixels: np.ndarray, boxes: Boxes) -> list[TextLine]:
        batches = (
            boxes[start : start + _BATCH_SIZE] for start in range(0, len(boxes), _BATCH_SIZE)
        )
        return [line for batch in batches for line in self._read_batch(pixels, batch)]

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
