"""Hold memes as vectors and the network's scores, with what is known of their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from memesift_models.bundles.adjustments import adjusted_logits, columns
from memesift_models.bundles.manifest import Head

UNKNOWN = -1

_NAME_BYTES = 24


@dataclass(frozen=True)
class LabelledVectors:
    """The data that retraining works on: decisions, or a regression set. Each meme is one row."""

    heads: Sequence[Head]
    vectors: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    """A column for each head, holding the index of the meme's class or `UNKNOWN`."""
    mentions: np.ndarray
    """The group of people that a harmless meme names, or an empty string."""

    def __getitem__(self, rows: np.ndarray | slice) -> "LabelledVectors":
        parts = (self.vectors, self.scores, self.labels, self.mentions)
        return LabelledVectors(self.heads, *(part[rows] for part in parts))

    def __len__(self) -> int:
        return len(self.vectors)

    def labels_of(self, head: Head) -> np.ndarray:
        return self.labels[:, self.heads.index(head)]

    def labelled(self, head: Head) -> "LabelledVectors":
        """Select the memes that have a label for this head."""
        return self[self.labels_of(head) != UNKNOWN]

    def base(self, head: Head) -> np.ndarray:
        """Return the network's scores for a head, before any adjustment."""
        return self.scores[:, columns(self.heads)[head.name]]

    def logits(self, head: Head, layer: np.ndarray | None) -> np.ndarray:
        """Return a head's logits under the adjustment `layer`."""
        return adjusted_logits(layer, self.base(head), self.vectors)

    def packed(self) -> bytes:
        """Serialise the arrays as the regression file of a bundle."""
        names = self.mentions.astype(f"S{_NAME_BYTES}").view(np.uint8).reshape(len(self), -1)
        return save(
            {
                "vectors": self.vectors.astype(np.float16),
                "scores": np.ascontiguousarray(self.scores, np.float32),
                "labels": self.labels.astype(np.int8),
                "mentions": names,
            }
        )

    @classmethod
    def load(cls, file: Path, heads: Sequence[Head]) -> "LabelledVectors":
        """Read a file that holds what `packed` returned."""
        arrays = load_file(file)
        mentions = arrays["mentions"].view(f"S{_NAME_BYTES}")[:, 0].astype(str)
        vectors = arrays["vectors"].astype(np.float32)
        return cls(heads, vectors, arrays["scores"], arrays["labels"], mentions)
