"""Run the OCR networks in PyTorch, on many memes' tiles and lines at once, as a GPU needs."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from memesift_models.ocr.networks import DETECTOR, LINE_HEIGHT, RECOGNISER
from memesift_models.runtimes.onnx_module import OnnxModule
from memesift_models.runtimes.runtime import Pending

_TILE_ROWS, _LINE_ROWS = 8, 64
_COLUMNS_A_STEP = 8
_GREY = 128
_SIZES = sorted(start << doublings for start in (64, 96) for doublings in range(8))

_Shape = tuple[int, int]


class Runner(Protocol):
    def start_stacked(self, arrays: Sequence[np.ndarray], row: tuple[int, ...]) -> Pending:
        """Start the module on arrays of one shape. `row` is the shape of its output for each."""


class BatchedNetworks:
    """Runs the OCR networks on batches.

    Each input is padded to one of a few sizes, so a result never depends on its batch. `runner` is
    given a module, and how many rows it should take at once.
    """

    def __init__(self, runner: Callable[[nn.Module, int], Runner]) -> None:
        self._detect, self._recognise = (
            runner(_DetectorModule(), _TILE_ROWS),
            runner(_RecogniserModule(), _LINE_ROWS),
        )

    def detect(self, tiles: Sequence[np.ndarray]) -> list[np.ndarray]:
        canvases = [(_size(tile.shape[0]), _size(tile.shape[1])) for tile in tiles]
        maps = _by_canvas(self._detect, tiles, canvases, lambda canvas: canvas)
        return [
            text_map[: t.shape[0], : t.shape[1]] for text_map, t in zip(maps, tiles, strict=True)
        ]

    def recognise(self, lines: Sequence[np.ndarray]) -> list[np.ndarray]:
        canvases = [(LINE_HEIGHT, _size(line.shape[1])) for line in lines]
        steps = _by_canvas(self._recognise, lines, canvases, lambda c: (c[1] // _COLUMNS_A_STEP, 3))
        pairs = zip(steps, lines, strict=True)
        return [line_steps[: line.shape[1] // _COLUMNS_A_STEP] for line_steps, line in pairs]


class _DetectorModule(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.graph = OnnxModule(DETECTOR)

    def forward(self, tiles: Tensor) -> Tensor:
        return self.graph(_as_input(tiles))[:, 0].float()


class _RecogniserModule(nn.Module):
    """The recogniser, reduced so that three numbers a step leave the device instead of 18,710."""

    def __init__(self) -> None:
        super().__init__()
        self.graph = OnnxModule(RECOGNISER)

    def forward(self, lines: Tensor) -> Tensor:
        probabilities = self.graph(_as_input(lines))
        probability, best = probabilities.max(2)
        return torch.stack([best.float(), probability.float(), probabilities[..., -1].float()], 2)


def _as_input(pixels: Tensor) -> Tensor:
    return pixels.flip(3).permute(0, 3, 1, 2) / 127.5 - 1


def _size(length: int) -> int:
    return next(size for size in _SIZES if size >= length)


def _by_canvas(
    runner: Runner,
    arrays: Sequence[np.ndarray],
    canvases: Sequence[_Shape],
    row: Callable[[_Shape], _Shape],
) -> list[np.ndarray]:
    """Pad each array to its canvas and run a batch for each size.

    All batches are started before any is waited for.
    """
    padded: dict[_Shape, list[np.ndarray]] = defaultdict(list)
    for array, canvas in zip(arrays, canvases, strict=True):
        padded[canvas].append(np.full((*canvas, 3), _GREY, np.uint8))
        padded[canvas][-1][: array.shape[0], : array.shape[1]] = array
    waits = {canvas: runner.start_stacked(batch, row(canvas)) for canvas, batch in padded.items()}
    results = {canvas: iter(wait()) for canvas, wait in waits.items()}
    return [next(results[canvas]) for canvas in canvases]
