"""Find lines of text with RapidOCR's detector."""

from typing import NamedTuple

import cv2
import numpy as np
from rapidocr.ch_ppocr_det.utils import DBPostProcess

from memesift_models.media.budget import Budget
from memesift_models.ocr.networks import STEP, TILE, OcrNetworks

_OVERLAP = 128
_TRACE_PROBABILITY, _TRACE_PIXELS = 0.15, 4


class Detection(NamedTuple):
    boxes: np.ndarray
    """The lines' quadrilaterals, shaped (n, 4, 2), in the pixels of the unscaled picture."""
    traces: list[float]
    """The rows with signs of text too faint to make a box. Empty unless they were asked for."""


class Detector:
    def __init__(self, networks: OcrNetworks) -> None:
        self._networks = networks
        self._boxes = DBPostProcess(
            thresh=0.3, box_thresh=0.4, max_candidates=20_000, unclip_ratio=1.8, use_dilation=True
        )

    def __call__(
        self,
        pixels: np.ndarray,
        scale: float,
        budget: Budget | None = None,
        with_traces: bool = False,
    ) -> Detection:
        """Find the lines of text in a picture, which the detector sees resized by `scale`.

        It works from the top, and stops when two thirds of the time are left for reading them.
        """
        budget = budget or Budget()
        reserve = max(0, budget.seconds_left * 2 / 3)
        height, width = (max(1, round(side * scale / STEP)) * STEP for side in pixels.shape[:2])
        scaled = resize(pixels, width, height)
        # Tiles bound the memory. Their maps are joined before boxes are drawn, so no line is cut.
        text_map = np.zeros((height, width), np.float32)
        for rows, skip_y in _tiles(height):
            if rows.start and budget.cuts_short(reserve):
                break
            across = _tiles(width)
            maps = self._networks.detect([scaled[rows, columns] for columns, _ in across])
            for (columns, skip_x), tile_map in zip(across, maps, strict=True):
                text_map[rows, columns][skip_y:, skip_x:] = tile_map[skip_y:, skip_x:]
        boxes, _ = self._boxes(text_map[None, None], pixels.shape[:2])
        boxes = boxes.reshape(-1, 4, 2).astype(np.float32)
        traces = _traces(text_map, boxes, pixels.shape) if with_traces else []
        return Detection(boxes, traces)


def _traces(text_map: np.ndarray, boxes: np.ndarray, shape: tuple[int, ...]) -> list[float]:
    """Return the rows of a picture of this `shape` that have faint text outside every box."""
    to_map = np.array([text_map.shape[1] / shape[1], text_map.shape[0] / shape[0]])
    left_over = (text_map > _TRACE_PROBABILITY).astype(np.uint8)
    for box in boxes:
        cv2.fillConvexPoly(left_over, (box * to_map).round().astype(np.int32), 0)
    rows = np.flatnonzero(left_over.sum(1) >= _TRACE_PIXELS)
    return (rows / to_map[1]).tolist()


def resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    method = cv2.INTER_AREA if pixels.shape[0] > 1.5 * height else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), interpolation=method)


def _tiles(length: int) -> list[tuple[slice, int]]:
    """Cut a length into overlapping spans.

    Each comes with how much of its start to skip, because the span before saw that part better.
    """
    starts = range(0, max(1, length - _OVERLAP), TILE - _OVERLAP)
    return [(slice(start, start + TILE), _OVERLAP // 2 if start else 0) for start in starts]
