"""Measure a head's scores against labels."""

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from memesift_models.bundles.manifest import Head

BINS = 10


def measure(head: Head, scores: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Compute a risk's AUROC, or a label's F1 scores and accuracy.

    `scores` has a column for each class. For a risk, the second column is the risk.
    """
    given = scores.argmax(1)
    if head.is_risk:
        return {"auroc": float(roc_auc_score(labels, scores[:, 1]))}
    return {
        "macro_f1": float(f1_score(labels, given, average="macro")),
        "weighted_f1": float(f1_score(labels, given, average="weighted")),
        "accuracy": float((given == labels).mean()),
    }


def reliability(head: Head, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Compute the points of a reliability diagram, from a risk or from a label's top score.

    Each band that has scores gives a row: their mean, how often they came true, and their count.
    """
    predicted = scores[:, 1] if head.is_risk else scores.max(1)
    true = labels == (1 if head.is_risk else scores.argmax(1))
    bands = (predicted * BINS).astype(int).clip(max=BINS - 1)
    members = (bands == band for band in np.unique(bands))
    return np.array(
        [(predicted[in_band].mean(), true[in_band].mean(), in_band.sum()) for in_band in members]
    )


def calibration_error(head: Head, scores: np.ndarray, labels: np.ndarray) -> float:
    """Compute the expected calibration error: the mean gap between scores and outcomes."""
    predicted, true, counts = reliability(head, scores, labels).T
    return float(np.average(np.abs(predicted - true), weights=counts))
