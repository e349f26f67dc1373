"""Serve the OCR networks in TorchServe. The memes of a batch share their passes."""

from functools import partial
from typing import Any

import numpy as np

from memesift_core.hardware import Device
from memesift_models.ocr.networks import (
    LINE_HEIGHT,
    MAX_LINE_WIDTH,
    STEP,
    TILE,
    CpuNetworks,
    OcrNetworks,
)
from memesift_models.runtimes.device import uses_cuda
from memesift_models.serving import wire


class ReaderHandler:
    networks: OcrNetworks

    def initialize(self, context: Any) -> None:
        options = context.model_yaml_config["handler"]
        gpu = context.system_properties.get("gpu_id") or 0
        self.networks = _open(options["device"], options["threads"], gpu)

    def handle(self, requests: list[dict[str, bytes]], context: Any) -> list[bytes]:
        """Answer a batch of requests. A malformed one gets 422, and does not fail the others."""
        asked, answers = wire.read_requests(requests, context, _unpack)
        tasks = {
            "find": (self.networks.detect, np.float16),
            "spell": (self.networks.recognise, np.float32),
        }
        for task, (run, kind) in tasks.items():
            batch = {index: arrays for index, (name, arrays) in asked.items() if name == task}
            results = iter(run([array for arrays in batch.values() for array in arrays]))
            for index, arrays in batch.items():
                answers[index] = wire.pack_arrays(
                    task, [next(results).astype(kind) for _ in arrays]
                )
        return [answers.get(index, b"ready") for index in range(len(requests))]


def _open(device: Device, threads: int, gpu: int) -> OcrNetworks:
    if not uses_cuda(device):
        return CpuNetworks(threads)
    from memesift_models.ocr.batched import BatchedNetworks
    from memesift_models.runtimes.graphed import CudaGraphRunner

    return BatchedNetworks(partial(CudaGraphRunner, gpu=gpu))


def _unpack(body: bytes) -> tuple[str, list[np.ndarray]]:
    task, arrays = wire.unpack_arrays(body)
    if task not in ("find", "spell"):
        raise ValueError("the task is neither find nor spell")
    heights = range(STEP, TILE + 1, STEP) if task == "find" else [LINE_HEIGHT]
    widths = range(STEP, (TILE if task == "find" else MAX_LINE_WIDTH) + 1, STEP)
    for each in arrays:
        is_rgb = each.dtype == np.uint8 and each.shape[2:] == (3,)
        if not (is_rgb and each.shape[0] in heights and each.shape[1] in widths):
            raise ValueError(f"{task} cannot take an array of {each.dtype} shaped {each.shape}")
    return task, arrays
