"""Define the interface of RapidOCR's two networks, and run them on a CPU."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
import rapidocr

from memesift_models.runtimes.session import open_session

DETECTOR = Path(rapidocr.__file__).parent / "models/PP-OCRv6_det_small.onnx"
RECOGNISER = DETECTOR.with_name("PP-OCRv6_rec_small.onnx")

STEP = 32
TILE = 1_024
LINE_HEIGHT, MAX_LINE_WIDTH = 48, 6_400


class OcrNetworks(Protocol):
    """The text detector and the text recogniser.

    Both methods take RGB bytes, and block. They raise `Outage` if a server behind them fails.
    """

    def detect(self, tiles: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return each pixel's probability of being text.

        A tile's sides are multiples of `STEP`, up to `TILE`.
        """

    def recognise(self, lines: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Read lines of text, giving three numbers for every 8 columns.

        They are the likeliest character's index, its probability, and the probability of a space. A
        line is `LINE_HEIGHT` high, and a multiple of `STEP` wide, up to `MAX_LINE_WIDTH`.
        """


class CpuNetworks:
    """Runs one tile or line to a thread, in fp32 so that every processor reads alike.

    bf16 is a sixth faster, but its runtime keeps kernels for each shape of input, which come to a
    gigabyte.
    """

    def __init__(self, threads: int = 1) -> None:
        self._detector = open_session(DETECTOR, "fp32")
        self._recogniser = open_session(RECOGNISER, "fp32")
        self._map: Callable = ThreadPoolExecutor(threads).map if threads > 1 else map

    def detect(self, tiles: Sequence[np.ndarray]) -> list[np.ndarray]:
        return list(self._map(lambda tile: self._detector(_as_input(tile))[0][0, 0], tiles))

    def recognise(self, lines: Sequence[np.ndarray]) -> list[np.ndarray]:
        return list(self._map(self._recognise, lines))

    def _recognise(self, line: np.ndarray) -> np.ndarray:
        [[probabilities]] = self._recogniser(_as_input(line))
        best = probabilities.argmax(1)
        parts = [best, probabilities[np.arange(len(best)), best], probabilities[:, -1]]
        return np.stack(parts, 1).astype(np.float32)


def _as_input(pixels: np.ndarray) -> np.ndarray:
    """Convert RGB bytes to the BGR planes, from -1 to 1, that the networks take."""
    return cv2.dnn.blobFromImage(pixels, 1 / 127.5, mean=(127.5,) * 3, swapRB=True)
