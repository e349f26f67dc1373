"""Memes as vectors and the network's scores, with what is known of their labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from safetensors.numpy import load_file, save
from sqlalchemy import Row

from memesift_core.errors import UserError
from memesift_models.bundles.adjustments import adjusted_logits, columns
from memesift_models.bundles.bundle import REGRESSION_FILE, Bundle
from memesift_models.bundles.manifest import Head
from memesift_workers.store.bulk import as_vector

UNKNOWN = -1

_NAME_BYTES = 24


@dataclass(frozen=True)
class Evidence:
    heads: Sequence[Head]
    vectors: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    """A column for each head."""
    mentions: np.ndarray
    """The group that a harmless meme names, or nothing."""

    def __getitem__(self, rows: np.ndarray | slice) -> "Evidence":
        parts = (self.vectors, self.scores, self.labels, self.mentions)
        return Evidence(self.heads, *(part[rows] for part in parts))

    def __len__(self) -> int:
        return len(self.vectors)

    def labels_of(self, head: Head) -> np.ndarray:
        return self.labels[:, self.heads.index(head)]

    def labelled(self, head: Head) -> "Evidence":
        return self[self.labels_of(head) != UNKNOWN]

    def base(self, head: Head) -> np.ndarray:
        return self.scores[:, columns(self.heads)[head.name]]

    def logits(self, head: Head, layer: np.ndarray | None) -> np.ndarray:
        return adjusted_logits(layer, self.base(head), self.vectors)

    def packed(self) -> bytes:
        names = self.mentions.astype(f"S{_NAME_BYTES}").view(np.uint8).reshape(len(self), -1)
        return save(
            {
                "vectors": self.vectors.astype(np.float16),
                "scores": np.ascontiguousarray(self.scores, np.float32),
                "labels": self.labels.astype(np.int8),
                "mentions": names,
            }
        )


def regression_set(bundle: Bundle) -> Evidence:
    """Raises `UserError` for a bundle that has none."""
    if REGRESSION_FILE not in bundle.manifest.files:
        raise UserError(
            f"{bundle.manifest.version} has no regression set, so a retrained one could not be "
            "checked. Train it from a recipe with `regression_sources`."
        )
    kept = load_file(bundle.folder / REGRESSION_FILE)
    mentions = kept["mentions"].view(f"S{_NAME_BYTES}")[:, 0].astype(str)
    vectors = kept["vectors"].astype(np.float32)
    return Evidence(bundle.manifest.heads, vectors, kept["scores"], kept["labels"], mentions)


def from_decisions(heads: Sequence[Head], decisions: Sequence[Row]) -> Evidence:
    """A removal is its category's positive, and says nothing of other risks.

    An allow is all's negative.
    """

    def label(head: Head, decision: Row) -> int:
        if not head.is_risk:
            corrected = (decision.labels or {}).get(head.name)
            return head.classes.index(corrected) if corrected in head.classes else UNKNOWN
        return 0 if decision.action == "allow" else 1 if decision.category == head.name else UNKNOWN

    return Evidence(
        heads,
        np.array([as_vector(each.picture, each.words) for each in decisions]),
        np.array([each.base_scores for each in decisions], np.float32),
        np.array([[label(head, each) for head in heads] for each in decisions]),
        np.full(len(decisions), ""),
    )
