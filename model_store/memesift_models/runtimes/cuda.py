"""Run the network on a GPU: bf16, replayed CUDA graphs, and copies overlapped with compute."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from memesift_models.network.network import Network
from memesift_models.network.picture import PictureTower
from memesift_models.runtimes.fuse import fuse
from memesift_models.runtimes.runtime import Pending
from memesift_models.tokens import pad

_PICTURE_ROWS = 128
_TEXT_ROWS = 256
_LENGTH_STEP = 32

log = logging.getLogger(__name__)


class _Tower:
    """Runs a tower on any number of rows, in chunks of a few fixed shapes."""

    def __init__(self, tower: torch.nn.Module, rows: int, device: torch.device) -> None:
        self._tower = tower.to(device, torch.bfloat16).eval()
        self._width = int(tower.width)  # type: ignore[arg-type]
        self._device = device
        self._rows = rows
        self._copies = torch.cuda.Stream(device)
        self._compute = torch.cuda.Stream(device)  # so that the towers fill each other's gaps
        torch.cuda.synchronize(device)
        self._graphs: dict[tuple[int, ...], tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}
        self._pool = torch.cuda.graph_pool_handle()

    @torch.inference_mode()
    def start(self, count: int, fill: Callable[[int, int], list[Tensor]]) -> Pending:
        """`fill(start, stop)` gives those rows of each input, in pinned memory."""
        vectors = torch.empty(count, self._width, pin_memory=True)
        start = 0
        with torch.cuda.device(self._device), torch.cuda.stream(self._compute):
            while start < count:
                stop = min(count, start + self._rows)
                try:
                    vectors[start:stop].copy_(self._run(fill(start, stop)), non_blocking=True)
                except torch.OutOfMemoryError:
                    if self._rows == 1:
                        raise
                else:
                    start = stop
                    continue
                self._halve()  # outside the handler, whose traceback holds the memory
            done = torch.cuda.Event()
            done.record()

        def wait() -> np.ndarray:
            done.synchronize()
            return vectors.numpy()

        return wait

    def _halve(self) -> None:
        self._rows //= 2
        log.warning("The GPU ran out of memory. Batches are now %d rows.", self._rows)
        torch.cuda.synchronize()
        self._graphs.clear()
        self._pool = torch.cuda.graph_pool_handle()
        torch.cuda.empty_cache()

    def _run(self, inputs: list[Tensor]) -> Tensor:
        count = len(inputs[0])
        shape = (1 << (count - 1).bit_length(), *inputs[0].shape[1:])
        if shape not in self._graphs:
            self._graphs[shape] = self._capture(shape, inputs)
        graph, slots, output = self._graphs[shape]
        with torch.cuda.stream(self._copies):
            arrived = [tensor.to(self._device, non_blocking=True) for tensor in inputs]
        self._compute.wait_stream(self._copies)
        for slot, tensor in zip(slots, arrived, strict=True):
            tensor.record_stream(self._compute)
            slot[:count].copy_(tensor)
        graph.replay()
        return output[:count]

    def _capture(
        self, shape: tuple[int, ...], inputs: list[Tensor]
    ) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]:
        slots = [torch.ones(shape, dtype=each.dtype, device=self._device) for each in inputs]
        self._tower(*slots)  # libraries allocate on a first call, which a capture forbids
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=self._pool, stream=self._compute):
            output = self._tower(*slots)
        return graph, slots, output


class CudaPictures:
    """The picture tower alone, which training runs before there is a bundle."""

    def __init__(self, tower: PictureTower, gpu: int = 0) -> None:
        self._device = torch.device("cuda", gpu)
        self._picture = _Tower(fuse(tower), _PICTURE_ROWS, self._device)

    def start_pictures(self, frames: Sequence[np.ndarray]) -> Pending:
        def fill(start: int, stop: int) -> list[Tensor]:
            chunk = torch.empty(stop - start, *frames[0].shape, dtype=torch.uint8, pin_memory=True)
            np.stack(frames[start:stop], out=chunk.numpy())
            return [chunk]

        return self._picture.start(len(frames), fill)


class CudaRuntime(CudaPictures):
    def __init__(self, network: Network, gpu: int = 0) -> None:
        super().__init__(network.picture, gpu)
        self._text = _Tower(network.text, _TEXT_ROWS, self._device)
        self._heads = network.heads.to(self._device)

    def start_texts(self, windows: Sequence[list[int]]) -> Pending:
        order = np.argsort([len(window) for window in windows])  # like lengths need less padding

        def fill(start: int, stop: int) -> list[Tensor]:
            arrays = pad([windows[index] for index in order[start:stop]], _LENGTH_STEP)
            return [torch.from_numpy(array).pin_memory() for array in arrays]

        wait = self._text.start(len(windows), fill)
        return lambda: wait()[np.argsort(order)]

    @torch.inference_mode()
    def heads(self, pictures: np.ndarray, texts: np.ndarray) -> np.ndarray:
        inputs = (torch.from_numpy(array).to(self._device) for array in (pictures, texts))
        return self._heads(*inputs).cpu().numpy()
