"""Find lines of text with RapidOCR's detector."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import rapidocr
from rapidocr.ch_ppocr_det.utils import DBPostProcess

from memesift_models.runtimes.session import open_session

MODELS = Path(rapidocr.__file__).parent / "models"

_TILE, _OVERLAP = 1024, 128
_STEP = 32
_TRACE_CHANCE, _TRACE_PIXELS = 0.15, 4


class Detection(NamedTuple):
    boxes: np.ndarray
    """Quadrilaterals, shaped (n, 4, 2), in the picture's own pixels."""
    traces: list[float]
    """Rows with signs of text too faint to make a box."""


class Detector:
    def __init__(self) -> None:
        self._session = open_session(MODELS / "PP-OCRv6_det_small.onnx", "fp32")
        self._boxes = DBPostProcess(
            thresh=0.3, box_thresh=0.4, max_candidates=20_000, unclip_ratio=1.8, use_dilation=True
        )

    def __call__(self, pixels: np.ndarray, scale: float) -> Detection:
        height, width = (max(1, round(side * scale / _STEP)) * _STEP for side in pixels.shape[:2])
        scaled = resize(pixels, width, height)
        # Tiles bound the memory. Their maps are joined before boxes are drawn, so no line is cut.
        text_map = np.empty((height, width), np.float32)
        for rows, skip_y in _tiles(height):
            for columns, skip_x in _tiles(width):
                tile_map = self._session(as_input(scaled[rows, columns]))[0][0, 0]
                text_map[rows, columns][skip_y:, skip_x:] = tile_map[skip_y:, skip_x:]
        boxes, _ = self._boxes(text_map[None, None], pixels.shape[:2])
        boxes = boxes.reshape(-1, 4, 2).astype(np.float32)

        to_map = np.array([width / pixels.shape[1], height / pixels.shape[0]])
        left_over = (text_map > _TRACE_CHANCE).astype(np.uint8)
        for box in boxes:
            cv2.fillConvexPoly(left_over, (box * to_map).round().astype(np.int32), 0)
        traces = np.flatnonzero(left_over.sum(1) >= _TRACE_PIXELS)
        return Detection(boxes, (traces / to_map[1]).tolist())


def resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    method = cv2.INTER_AREA if pixels.shape[0] > 1.5 * height else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), interpolation=method)


def as_input(pixels: np.ndarray) -> np.ndarray:
    """RGB bytes as both of RapidOCR's models take them: BGR planes from -1 to 1."""
    return cv2.dnn.blobFromImage(pixels, 1 / 127.5, mean=(127.5,) * 3, swapRB=True)


def _tiles(length: int) -> list[tuple[slice, int]]:
    """Overlapping spans, each with how much of its start the one before saw better."""
    starts = range(0, max(1, length - _OVERLAP), _TILE - _OVERLAP)
    return [(slice(start, start + _TILE), _OVERLAP // 2 if start else 0) for start in starts]
