"""Run a bundle's exported graphs on a CPU, one item to a thread."""

import ctypes
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from memesift_core.hardware import Precision
from memesift_models.bundles.bundle import Bundle
from memesift_models.bundles.manifest import PictureEncoder
from memesift_models.media.decode import resize_square
from memesift_models.runtimes.graphs import picture_graph, picture_of, trained_graphs
from memesift_models.runtimes.runtime import Pending
from memesift_models.runtimes.session import open_session
from memesift_models.text.tokens import pad


class CpuPictureRuntime:
    """Runs the picture tower alone, which training needs before there is a bundle."""

    def __init__(
        self, spec: PictureEncoder, weights: Path | None, precision: Precision, threads: int
    ) -> None:
        graph, self._width = picture_graph(spec, weights, precision)
        self._picture = open_session(graph, precision, threads)
        self._side = spec.picture_side
        self._threads = ThreadPoolExecutor(threads)

    def start_pictures(self, frames: Sequence[np.ndarray]) -> Pending:
        if not len(frames):
            return lambda: np.empty((0, self._width), np.float32)
        return _gather([self._threads.submit(self._encode, frame) for frame in frames])

    def _encode(self, frame: np.ndarray) -> list[np.ndarray]:
        if len(frame) != self._side:
            frame = resize_square(Image.fromarray(frame), self._side)
        return self._picture(frame[None])


class CpuRuntime(CpuPictureRuntime):
    def __init__(self, bundle: Bundle, precision: Precision, threads: int) -> None:
        super().__init__(*picture_of(bundle), precision, threads)
        # The text tower and the heads cost little, so they keep full precision.
        self._text, self._heads = (open_session(graph, "fp32") for graph in trained_graphs(bundle))
        ctypes.CDLL(None).malloc_trim(0)  # gives back the hundreds of megabytes that loading freed

    def start_texts(self, windows: Sequence[list[int]]) -> Pending:
        return _gather([self._threads.submit(self._text, *pad([window])) for window in windows])

    def heads(self, pictures: np.ndarray, texts: np.ndarray) -> np.ndarray:
        return self._heads(pictures, texts)[0]


def _gather(calls: list[Future[list[np.ndarray]]]) -> Pending:
    return lambda: np.concatenate([call.result()[0] for call in calls])
