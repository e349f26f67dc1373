"""Fit one head's adjustment to decisions, without forgetting what the network knew."""

import numpy as np
from scipy import optimize, special

from memesift_models.bundles.adjustments import as_logits
from memesift_models.bundles.manifest import Head
from memesift_trainer.data.labelled_vectors import LabelledVectors

# The penalty on the weights of standardised vectors, added to the summed loss. It is multiplied by
# the square root of the number of decisions.
_PENALTY = 9.0
_SLOPE_PENALTY = 3.0
_BIAS_PENALTY = 1.0


def fit_adjustment(
    head: Head, decisions: LabelledVectors, anchors: LabelledVectors, anchor_weight: float
) -> np.ndarray:
    """Fit one layer of `Adjustments` to `decisions`, which all have a label for the head.

    `anchors` are memes whose scores should stay as the network gave them. Together they weigh
    `anchor_weight` times as much as the decisions.
    """
    vectors = np.vstack([decisions.vectors, anchors.vectors])
    mean, spread = vectors.mean(0), vectors.std(0) + 1e-4
    inputs = (vectors - mean) / spread
    base = as_logits(np.vstack([decisions.base(head), anchors.base(head)]))
    one_hot = np.eye(len(head.names), dtype=np.float32)[decisions.labels_of(head)][:, -head.width :]
    targets = np.vstack([one_hot, anchors.base(head)])
    each_anchor = anchor_weight * len(decisions) / len(anchors)
    weights = np.repeat([1, each_anchor], [len(decisions), len(anchors)])[:, None].astype(
        np.float32
    )
    # A corrected label is by its nature one that the network got wrong, which is no cause to
    # distrust the rest. So only a risk may change how much the network's own score counts.
    slopes = base * head.is_risk
    penalty = _PENALTY * np.sqrt(len(decisions))
    penalties = np.array([*[penalty] * inputs.shape[1], _SLOPE_PENALTY, _BIAS_PENALTY])

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        layer = flat.reshape(head.width, -1)
        logits = (
            base
            + inputs @ layer[:, :-2].T.astype(np.float32)
            + slopes * layer[:, -2]
            + layer[:, -1]
        )
        normaliser = (
            np.logaddexp(0, logits) if head.is_risk else special.logsumexp(logits, 1, keepdims=True)
        )
        errors = weights * (np.exp(logits - normaliser) - targets)
        value = (weights * normaliser).sum() - (weights * targets * logits).sum()
        gradient = np.column_stack(
            [errors.T.astype(np.float32) @ inputs, (errors * slopes).sum(0), errors.sum(0)]
        )
        return value + (penalties * layer**2).sum() / 2, (gradient + penalties * layer).ravel()

    start = np.zeros(head.width * len(penalties))
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 120})
    layer = found.x.reshape(head.width, -1)
    layer[:, :-2] /= spread
    layer[:, -1] -= layer[:, :-2] @ mean
    return np.ascontiguousarray(layer, np.float32)
