"""Read one line of text with RapidOCR's recogniser."""

import math
from pathlib import Path

import numpy as np
from rapidocr.ch_ppocr_rec.utils import CTCLabelDecode

from memesift_models.cache import cached
from memesift_models.ocr.detect import MODELS, as_input, resize
from memesift_models.runtimes.session import open_session

_GRAPH = MODELS / "PP-OCRv6_rec_small.onnx"
_HEIGHT = 48
# Memes' narrow capitals read better when stretched a little.
_COLUMNS_PER_HEIGHT = 54
_STEP = 32
_MAX_WIDTH = 6_400
_BLANK = 0
# In tightly set capitals a space seldom wins outright, so a small chance of one is enough.
_SPACE_CHANCE = 0.05


class Recogniser:
    def __init__(self) -> None:
        folder = cached(f"alphabets/{_GRAPH.stem}", _save_alphabet)
        self._session = open_session(_GRAPH, "fp32")
        self._alphabet = CTCLabelDecode(character_path=folder / "alphabet.txt")

    def __call__(self, line: np.ndarray) -> tuple[str, float]:
        """The text, and its confidence from 0 to 1."""
        columns = min(_MAX_WIDTH, _COLUMNS_PER_HEIGHT * line.shape[1] / line.shape[0])
        width = math.ceil(columns / _STEP) * _STEP
        [chances] = self._session(as_input(resize(line, width, _HEIGHT)))
        best = chances.argmax(2)
        chance = np.take_along_axis(chances, best[..., None], 2)[..., 0]
        [(_, confidence)], _ = self._alphabet.decode(best, chance, remove_duplicate=True)
        space = self._alphabet.dict[" "]
        best[(best == _BLANK) & (chances[..., space] > _SPACE_CHANCE)] = space
        [(text, _)], _ = self._alphabet.decode(best, remove_duplicate=True)
        return " ".join(text.split()), confidence


def _save_alphabet(folder: Path) -> None:
    """It is kept in the graph's metadata, which only one of the runtimes reads."""
    import onnx

    alphabet = next(
        each.value for each in onnx.load(_GRAPH).metadata_props if each.key == "character"
    )
    (folder / "alphabet.txt").write_text(alphabet, encoding="utf-8")
