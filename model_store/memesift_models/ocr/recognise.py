"""Read lines of text with RapidOCR's recogniser."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rapidocr.ch_ppocr_rec.utils import CTCLabelDecode

from memesift_core.cache import cached
from memesift_models.ocr.detect import resize
from memesift_models.ocr.networks import LINE_HEIGHT, MAX_LINE_WIDTH, RECOGNISER, STEP, OcrNetworks

# Memes' narrow capitals read better when stretched a little.
_COLUMNS_PER_HEIGHT = 54
_BLANK = 0
# In tightly set capitals a space seldom wins outright, so a small probability is enough.
_SPACE_PROBABILITY = 0.05


class Recogniser:
    def __init__(self, networks: OcrNetworks) -> None:
        folder = cached(f"alphabets/{RECOGNISER.stem}", _save_alphabet)
        self._networks = networks
        self._alphabet = CTCLabelDecode(character_path=folder / "alphabet.txt")

    def __call__(self, lines: Sequence[np.ndarray]) -> list[tuple[str, float]]:
        """Return each line's text, and its confidence from 0 to 1."""
        return list(map(self._decode, self._networks.recognise(list(map(_stretched, lines)))))

    def _decode(self, steps: np.ndarray) -> tuple[str, float]:
        numbers, probability, space_probability = steps.T[:, None]
        best = numbers.astype(int)
        [(_, confidence)], _ = self._alphabet.decode(best, probability, remove_duplicate=True)
        best[(best == _BLANK) & (space_probability > _SPACE_PROBABILITY)] = self._alphabet.dict[" "]
        [(text, _)], _ = self._alphabet.decode(best, remove_duplicate=True)
        return " ".join(text.split()), confidence


def _stretched(line: np.ndarray) -> np.ndarray:
    columns = min(MAX_LINE_WIDTH, _COLUMNS_PER_HEIGHT * line.shape[1] / line.shape[0])
    return resize(line, math.ceil(columns / STEP) * STEP, LINE_HEIGHT)


def _save_alphabet(folder: Path) -> None:
    """Copy the alphabet out of the graph's metadata, which only one of the runtimes reads."""
    import onnx

    alphabet = next(
        each.value for each in onnx.load(RECOGNISER).metadata_props if each.key == "character"
    )
    (folder / "alphabet.txt").write_text(alphabet, encoding="utf-8")
