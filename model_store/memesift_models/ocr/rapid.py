"""Read on this machine, with the PP-OCRv6 models that RapidOCR ships."""

import cv2
import numpy as np
from PIL import Image
from rapidocr.utils.process_img import get_rotate_crop_image

from memesift_models.ocr.detect import MAX_LINES, Detector, line_sizes
from memesift_models.ocr.order import reading_order
from memesift_models.ocr.reader import Reading
from memesift_models.ocr.recognise import Line, Recogniser
from memesift_models.runtimes.hardware import Precision

_KEEP = 0.7
_SURE = 0.82


class RapidReader:
    """Works on one core. Lines are found at a low resolution and read at the full one."""

    def __init__(self, precision: Precision) -> None:
        cv2.setNumThreads(0)
        self._detect = Detector(precision)
        self._recognise = Recogniser(precision)

    def read(self, frame: Image.Image) -> Reading:
        pixels = np.asarray(frame)
        found = self._detect(pixels)
        boxes = found[:MAX_LINES]
        boxes = boxes[reading_order(boxes)]
        lines = [self._read_line(get_rotate_crop_image(pixels, box)) for box in boxes]
        return Reading(
            tuple(line.text for line in lines if line.text and line.confidence >= _KEEP),
            unread=len(found) > MAX_LINES or _much_is_illegible(lines, boxes, min(frame.size)),
        )

    def _read_line(self, crop: np.ndarray) -> Line:
        """Text may be upside down, or run up the side where it was taken to run down."""
        line = self._recognise(crop)
        proportion = crop.shape[1] / crop.shape[0]
        if not _is_illegible(line, proportion):
            return line
        turned = self._recognise(cv2.rotate(crop, cv2.ROTATE_180))
        return turned if turned.confidence > 0.9 and not _is_illegible(turned, proportion) else line


def _is_illegible(line: Line, proportion: float) -> bool:
    """A script that the recogniser lacks gives doubtful letters, or too few for the line."""
    return proportion >= 2.5 and (line.confidence < _SURE or len(line.text) < 0.7 * proportion)


def _much_is_illegible(lines: list[Line], boxes: np.ndarray, short_side: int) -> bool:
    """Two of three signs tell words from a smudged watermark or a pattern that passes for text."""
    length, height = line_sizes(boxes)
    proportion, area = length / height, length * height
    illegible = np.array(list(map(_is_illegible, lines, proportion)), bool)
    large = area[illegible].sum() >= 0.012 * short_side**2
    main_text = area[illegible].sum() >= 0.3 * area.sum()
    long = proportion[illegible].sum() >= 6
    return sum(map(bool, (large, main_text, long))) >= 2
