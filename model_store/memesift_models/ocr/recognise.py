"""Read one line of text with RapidOCR's recogniser."""

import math
from pathlib import Path

import numpy as np
from rapidocr.ch_ppocr_rec.utils import CTCLabelDecode

from memesift_models.cache import cached
from memesift_models.ocr.detect import MODELS, as_input, resize
from memesift_models.runtimes.hardware import Precision
from memesift_models.runtimes.session import open_session

# The recogniser needs columns for each letter far more than rows. At 32 rows where RapidOCR uses
# 48, and stretched a little wider, it reads as well for less.
_HEIGHT = 32
_COLUMNS_PER_HEIGHT = 54
_STEP = 32
_MAX_WIDTH = 6_400
_BLANK = 0
# In tightly set capitals a space seldom wins outright, so a small chance of one is enough.
_SPACE_CHANCE = 0.05


class Recogniser:
    def __init__(self, precision: Precision) -> None:
        folder = cached(f"graphs/PP-OCRv6_rec_small-{_HEIGHT}", _adapt)
        self._session = open_session(folder / "recogniser.onnx", precision)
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


def _adapt(folder: Path) -> None:
    """Let the graph take lower lines. Only its last pooling depends on their height."""
    import onnx

    model = onnx.load(MODELS / "PP-OCRv6_rec_small.onnx")
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_value = _HEIGHT
    del model.graph.value_info[:]
    [pooling] = (node for node in model.graph.node if node.op_type == "AveragePool")
    for attribute in pooling.attribute:
        if attribute.name in ("kernel_shape", "strides"):
            attribute.ints[0] = _HEIGHT // 16
    onnx.save(model, folder / "recogniser.onnx")
    alphabet = next(item.value for item in model.metadata_props if item.key == "character")
    (folder / "alphabet.txt").write_text(alphabet, encoding="utf-8")
