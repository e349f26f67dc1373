"""Memes as vectors and the network's scores, with what is known of their labels."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Row

from memesift_core.errors import UserError
from memesift_models.bundles.bundle import REGRESSION_FILE, Bundle
from memesift_models.bundles.manifest import Head
from memesift_trainer.data.labelled_vectors import UNKNOWN, LabelledVectors
from memesift_workers.store.bulk import as_vector


def regression_set(bundle: Bundle) -> LabelledVectors:
    """Raises `UserError` for a bundle that has none."""
    if REGRESSION_FILE not in bundle.manifest.files:
        raise UserError(
            f"{bundle.manifest.version} has no regression set, so a retrained one could not be "
            "checked. Train it from a recipe with `regression_sources`."
        )
    return LabelledVectors.load(bundle.folder / REGRESSION_FILE, bundle.manifest.heads)


def from_decisions(heads: Sequence[Head], decisions: Sequence[Row]) -> LabelledVectors:
    """A removal is its category's positive, and says nothing of other risks.

    An allow is all's negative.
    """

    def label(head: Head, decision: Row) -> int:
        if not head.is_risk:
            corrected = (decision.labels or {}).get(head.name)
            return head.classes.index(corrected) if corrected in head.classes else UNKNOWN
        return 0 if decision.action == "allow" else 1 if decision.category == head.name else UNKNOWN

    return LabelledVectors(
        heads,
        np.array([as_vector(each.picture, each.words) for each in decisions]),
        np.array([each.base_scores for each in decisions], np.float32),
        np.array([[label(head, each) for head in heads] for each in decisions]),
        np.full(len(decisions), ""),
    )
