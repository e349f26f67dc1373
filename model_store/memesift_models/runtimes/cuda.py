"""Run the network on a GPU."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from memesift_models.network.network import Network
from memesift_models.network.picture import PictureTower
from memesift_models.runtimes.fuse import fuse_kernels
from memesift_models.runtimes.graphed import CudaGraphRunner
from memesift_models.runtimes.runtime import Pending
from memesift_models.text.tokens import pad

_PICTURE_ROWS = 128
_TEXT_ROWS = 256
_LENGTH_STEP = 32


class ResizeSquare(nn.Module):
    """Resizes frames that were sized for another bundle's encoder, like `decode.resize_square`."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self._size = (side, side)

    def forward(self, frames: Tensor) -> Tensor:
        if frames.shape[1:3] == self._size:
            return frames
        planes = frames.permute(0, 3, 1, 2).float()
        planes = nn.functional.interpolate(planes, self._size, mode="bilinear", antialias=True)
        return planes.permute(0, 2, 3, 1)


class CudaPictureRuntime:
    """Runs the picture tower alone, which training needs before there is a bundle."""

    def __init__(self, tower: PictureTower, gpu: int = 0) -> None:
        self._picture = CudaGraphRunner(
            nn.Sequential(ResizeSquare(tower.side), fuse_kernels(tower)), _PICTURE_ROWS, gpu
        )
        self._picture_row = (tower.width,)

    def start_pictures(self, frames: Sequence[np.ndarray]) -> Pending:
        return self._picture.start_stacked(frames, self._picture_row)


class CudaRuntime(CudaPictureRuntime):
    def __init__(self, network: Network, gpu: int = 0) -> None:
        super().__init__(network.picture, gpu)
        self._device = torch.device("cuda", gpu)
        self._text, self._text_row = (
            CudaGraphRunner(network.text, _TEXT_ROWS, gpu),
            (network.text.width,),
        )
        self._heads = network.heads.to(self._device)

    def start_texts(self, windows: Sequence[list[int]]) -> Pending:
        order = np.argsort([len(window) for window in windows])  # like lengths need less padding

        def fill(start: int, stop: int) -> list[Tensor]:
            arrays = pad([windows[index] for index in order[start:stop]], _LENGTH_STEP)
            return [torch.from_numpy(array).pin_memory() for array in arrays]

        wait = self._text.start(len(windows), self._text_row, fill)
        return lambda: wait()[np.argsort(order)]

    @torch.inference_mode()
    def heads(self, pictures: np.ndarray, texts: np.ndarray) -> np.ndarray:
        inputs = (torch.from_numpy(array).to(self._device) for array in (pictures, texts))
        return self._heads(*inputs).cpu().numpy()
