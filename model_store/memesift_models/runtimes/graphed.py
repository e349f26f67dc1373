"""Run a module on a GPU: bf16, replayed CUDA graphs, and copies overlapped with compute."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from memesift_models.runtimes.runtime import Pending

log = logging.getLogger(__name__)


class CudaGraphRunner:
    """Runs a module on any number of rows, in chunks of a few fixed shapes."""

    def __init__(self, module: torch.nn.Module, rows: int, gpu: int = 0) -> None:
        device = torch.device("cuda", gpu)
        self._module = module.to(device, torch.bfloat16).eval()
        self._device = device
        self._rows = rows
        self._copies = torch.cuda.Stream(device)
        self._compute = torch.cuda.Stream(device)  # so that modules fill each other's gaps
        torch.cuda.synchronize(device)
        self._graphs: dict[tuple[int, ...], tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}
        self._pool = torch.cuda.graph_pool_handle()

    def start_stacked(self, arrays: Sequence[np.ndarray], row: tuple[int, ...]) -> Pending:
        """Start a module whose one input is bytes, on these arrays of one shape."""

        def fill(start: int, stop: int) -> list[Tensor]:
            chunk = torch.empty(stop - start, *arrays[0].shape, dtype=torch.uint8, pin_memory=True)
            np.stack(arrays[start:stop], out=chunk.numpy())
            return [chunk]

        return self.start(len(arrays), row, fill)

    @torch.inference_mode()
    def start(
        self, count: int, row: tuple[int, ...], fill: Callable[[int, int], list[Tensor]]
    ) -> Pending:
        """Start the module on `count` rows, and return a function that waits for the results.

        `fill(start, stop)` gives those rows of each input, in pinned memory. `row` is the shape of
        the module's output for one row.
        """
        results = torch.empty(count, *row, pin_memory=True)
        start = 0
        with torch.cuda.device(self._device), torch.cuda.stream(self._compute):
            while start < count:
                stop = min(count, start + self._rows)
                try:
                    results[start:stop].copy_(self._run(fill(start, stop)), non_blocking=True)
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
            return results.numpy()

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
        self._module(*slots)  # libraries allocate on a first call, which a capture forbids
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=self._pool, stream=self._compute):
            output = self._module(*slots)
        return graph, slots, output
