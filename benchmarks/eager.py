"""Run on a CPU what a GPU replays as CUDA graphs."""

import numpy as np
import torch


class Eager:
    def __init__(self, module: torch.nn.Module, rows: int, kind=torch.bfloat16) -> None:
        self._module, self._rows = module.to(kind).eval(), rows

    @torch.inference_mode()
    def start_stacked(self, arrays, row):
        chunks = torch.from_numpy(np.stack(arrays)).split(self._rows)
        results = torch.cat([self._module(chunk) for chunk in chunks]).numpy()
        assert results.shape[1:] == row
        return lambda: results
