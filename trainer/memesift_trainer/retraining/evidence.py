"""Load what a retraining works on: moderators' decisions, and a bundle's regression set."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Row

from memesift_core.errors import UserError
from memesift_models.bundles.bundle import REGRESSION_FILE, Bundle
from memesift_models.bundles.manifest import Head
from memesift_trainer.data.labelled_vectors import UNKNOWN, LabelledVectors
from memesift_workers.store.bulk import as_vector


def regression_set(bundle: Bundle) -> LabelledVectors:
    """Load the memes that a bundle ships to check a retraining.

    Raises `UserError` if it has none.
    """
    if REGRESSION_FILE not in bundle.manifest.files:
        raise UserError(
            f"{bundle.manifest.version} has no regression set, so a retrained one could not be "
            "checked. Train it from a recipe with `regression_sources`."
        )
    return LabelledVectors.load(bundle.folder / REGRESSION_FILE, bundle.manifest.heads)


def from_decisions(heads: Sequence[Head], decisions: Sequence[Row]) -> LabelledVectors:
    """Turn moderators' decisions into labelled vectors.

    A removed meme is a positive example for the risk that it was removed for, and says nothing of
    other risks. An allowed meme is a negative example for every risk.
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
