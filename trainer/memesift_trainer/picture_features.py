"""Picture vectors for training, from the decoder and runtime that will serve the heads."""

import hashlib
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
from rich.progress import track

from memesift_models.cache import cached
from memesift_models.decode import Picture, squeeze
from memesift_models.errors import Rejected, UserError
from memesift_models.manifest import Encoders
from memesift_models.network import PictureTower
from memesift_models.runtimes.cpu import CpuPictures
from memesift_models.runtimes.cuda import CudaPictures
from memesift_models.runtimes.hardware import Precision, cores

_CHUNK = 256


def picture_vectors(
    files: Sequence[Path], encoders: Encoders, device: str, precision: Precision
) -> dict[Path, np.ndarray]:
    """Kept in the cache by the pictures' bytes, so an interrupted run picks up where it was."""

    @cache
    def tower() -> CudaPictures | CpuPictures:
        if device == "cuda":
            return CudaPictures(PictureTower(encoders))
        return CpuPictures(encoders, precision, cores())

    def encode(chunk: Sequence[Path], folder: Path) -> None:
        frames = [first_frame(file, encoders.picture_side) for file in chunk]
        np.save(folder / "vectors.npy", tower().start_pictures(frames)())

    vectors: dict[Path, np.ndarray] = {}
    for start in track(range(0, len(files), _CHUNK), "Encoding pictures"):
        chunk = files[start : start + _CHUNK]
        key = hashlib.sha256(f"{encoders.fingerprint} {device} {precision}".encode())
        for file in chunk:
            key.update(_read(file))
        folder = cached(f"features/{key.hexdigest()[:24]}", partial(encode, chunk))
        vectors.update(zip(chunk, np.load(folder / "vectors.npy"), strict=True))
    return vectors


def first_frame(file: Path, side: int) -> np.ndarray:
    try:
        return squeeze(next(iter(Picture(_read(file)))), side)
    except Rejected as error:
        raise UserError(f"{file}: {error}") from None


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from None
