"""Compute PDQ, the perceptual hash that ThreatExchange's lists use."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image

BYTES = 32
MAX_DISTANCE = 31
LEAST_QUALITY = 50

_GRID = 64
_LARGEST = 512
_COSINES = np.sqrt(2 / _GRID) * np.cos(
    np.pi / (2 * _GRID) * np.arange(1, 17)[:, None] * (2 * np.arange(_GRID) + 1)
)


class Pdq(NamedTuple):
    bits: bytes
    quality: int
    """The hash's quality, from 0 to 100. Flat pictures score low, and their hashes are noise."""

    @property
    def is_usable(self) -> bool:
        return self.quality >= LEAST_QUALITY


def pdq(frame: Image.Image) -> Pdq:
    return _hash(_grid(frame))


def subsample(frame: Image.Image) -> Image.Image:
    """Copy a frame at the size that is hashed. Meta's own code takes every nth pixel too."""
    if max(frame.size) <= _LARGEST:
        return frame.copy()
    across, down = (side / _LARGEST for side in frame.size)
    corners = (across, 0, (1 - across) / 2, 0, down, (1 - down) / 2)
    return frame.transform((_LARGEST, _LARGEST), Image.Transform.AFFINE, corners)


def dihedral_hashes(frame: Image.Image) -> list[bytes]:
    """Return the usable hashes of a frame's eight turns and reflections, its own first.

    Meta's code derives them from one grid. That is only near to hashing the turned picture, as the
    grid is not centred, so each reflection is sampled anew here.
    """
    flips = (Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.FLIP_TOP_BOTTOM)
    grids = [_grid(frame)]
    grids += [_grid(frame.transpose(how)) for how in (*flips, Image.Transpose.ROTATE_180)]
    hashes = map(_hash, [*grids, *(grid.T for grid in grids)])
    return [hashed.bits for hashed in hashes if hashed.is_usable]


def usable_hash(frame: Image.Image) -> bytes | None:
    """Return a frame's PDQ hash, or None if its quality is too low to match on."""
    hashed = pdq(frame)
    return hashed.bits if hashed.is_usable else None


def _grid(frame: Image.Image) -> np.ndarray:
    luma = np.asarray(subsample(frame).convert("F"))
    height, width = luma.shape
    return _blur_and_sample(height) @ luma @ _blur_and_sample(width).T


def _hash(grid: np.ndarray) -> Pdq:
    steps = sum(np.abs(np.diff(grid, axis=axis) * 100 / 255).astype(int).sum() for axis in (0, 1))
    coefficients = (_COSINES @ grid @ _COSINES.T).ravel()
    above = coefficients > np.sort(coefficients)[len(coefficients) // 2 - 1]
    return Pdq(np.packbits(above[::-1]).tobytes(), min(100, int(steps) // 90))


@lru_cache(128)
def _blur_and_sample(length: int) -> np.ndarray:
    """Build one matrix that applies two passes of a box filter and then samples 64 points."""
    window = (length + 2 * _GRID - 1) // (2 * _GRID)
    ahead = (window + 2) // 2 - 1
    matrix = np.zeros((_GRID, length), np.float32)

    def box(centre: int) -> range:
        return range(max(0, centre + ahead + 1 - window), min(length, centre + ahead + 1))

    for point, row in enumerate(matrix):
        outer = box(int((point + 0.5) * length / _GRID))
        for inner in map(box, outer):
            row[inner.start : inner.stop] += 1 / (len(outer) * len(inner))
    return matrix
