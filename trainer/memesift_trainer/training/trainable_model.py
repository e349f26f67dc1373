"""Hold a network while it is trained, and cache what its frozen towers output."""

import copy
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor

from memesift_core.hardware import Precision, cores, fastest_precision
from memesift_models.bundles.manifest import PictureEncoder
from memesift_models.media.decode import resize_square
from memesift_models.network.network import Network
from memesift_models.runtimes.cpu import CpuPictureRuntime
from memesift_models.runtimes.cuda import CudaPictureRuntime
from memesift_models.text.spelling import for_encoder
from memesift_models.text.tokens import Windows, pad
from memesift_trainer.data.disk_cache import compute_cached, digest
from memesift_trainer.data.rows import Row


@dataclass
class TrainableModel:
    """A network in training, with its device and a record of which weights have been trained."""

    network: Network
    device: str
    precision: Precision
    trained: set[str] = field(default_factory=set)
    """The names of the weights that no longer are those of the pretrained encoders."""

    def weights(self, *prefixes: str) -> dict[str, Tensor]:
        """Return the trained weights as a bundle stores them: the towers' in half precision."""
        return {
            name: (value if name.startswith("heads.") else value.half()).cpu().contiguous().clone()
            for name, value in self.network.state_dict().items()
            if name in self.trained and name.startswith(prefixes or "")
        }

    def load(self, weights: dict[str, Tensor]) -> None:
        """Load weights into the network, and count them as trained."""
        self.network.load_state_dict(weights, strict=False)
        self.trained |= weights.keys()

    def autocast(self) -> torch.autocast:
        bf16 = self.device == "cuda" or fastest_precision() == "bf16"
        return torch.autocast(self.device, torch.bfloat16, enabled=bf16)

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the first window of token ids of each text."""
        encoders = self.network.text.spec
        return [each[0] for each in _windows(encoders)([for_encoder(t, encoders) for t in texts])]

    def encode_tokens(self, tokens: Sequence[list[int]]) -> Tensor:
        with self.autocast():
            return self.network.text(*(torch.from_numpy(a).to(self.device) for a in pad(tokens, 4)))

    def picture_rows(self, rows: Sequence[Row]) -> Tensor:
        """Encode pictures with the runtime that will serve them, or take them from the cache."""
        tower, weights = self.network.picture, save(self.weights("picture."))
        tuned = any(name.startswith("picture.") for name in self.trained)

        @cache
        def runtime() -> CudaPictureRuntime | CpuPictureRuntime:
            if self.device == "cuda":
                return CudaPictureRuntime(copy.deepcopy(tower))
            with tempfile.NamedTemporaryFile() as file:
                Path(file.name).write_bytes(weights)
                tuned_weights = Path(file.name) if tuned else None
                return CpuPictureRuntime(tower.spec, tuned_weights, self.precision, cores())

        def encode(some: list[Row]) -> list[bytes]:
            frames = [resize_square(row.frame(), tower.side) for row in some]
            return _as_float16_bytes(runtime().start_pictures(frames)())

        name = picture_key(tower.spec, weights, self.device, self.precision)
        keys = [digest(name, row.picture_bytes()) for row in rows]
        return _table(compute_cached("Encoding pictures", keys, rows, encode))

    @torch.inference_mode()
    def text_rows(self, texts: Sequence[str]) -> Tensor:
        """Encode texts with the text tower as it is now, or take them from the cache."""
        self.network.text.eval()
        spec = self.network.text.spec.model_dump_json(exclude=set(PictureEncoder.model_fields))
        name = digest(spec, save(self.weights("text.")))
        distinct = sorted(set(texts), key=len)  # like lengths need little padding
        encoded = compute_cached(
            "Encoding words",
            [digest(name, text) for text in distinct],
            distinct,
            lambda some: _as_float16_bytes(self.encode_tokens(self.tokens(some)).cpu().numpy()),
        )
        by_text = dict(zip(distinct, encoded, strict=True))
        return _table([by_text[text] for text in texts])


def picture_key(spec: PictureEncoder, weights: bytes, device: str, precision: Precision) -> str:
    return digest(spec.model_dump_json(), weights, device, precision)


_windows = cache(Windows)


def _as_float16_bytes(rows: np.ndarray) -> list[bytes]:
    return [row.tobytes() for row in rows.astype(np.float16)]


def _table(rows: Sequence[bytes]) -> Tensor:
    return torch.frombuffer(bytearray().join(rows), dtype=torch.float16).view(len(rows), -1)
