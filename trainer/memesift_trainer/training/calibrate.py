"""Fit the temperature and shifts that make a head's scores mean what they say."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

_LEAST_SCALE = 0.05
# The strength of a prior that keeps the logits almost unchanged when examples are few.
_PRIOR = 1.0


@dataclass(frozen=True)
class Calibration:
    scale: float
    shift: np.ndarray

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        return special.softmax(logits * self.scale + self.shift, 1)


def calibrate(logits: np.ndarray, labels: np.ndarray, balanced: bool) -> Calibration:
    """Fit a head's calibration on examples that it did not learn from.

    A balanced head's scores assume that classes are equally common. Its shifts are then nudged so
    that each class is the top one about as often as it occurs.
    """
    counts = np.bincount(labels, minlength=logits.shape[1])
    weights = (len(labels) / np.count_nonzero(counts) / counts[labels]) if balanced else 1

    def loss(values: np.ndarray) -> float:
        log_probabilities = special.log_softmax(logits * values[0] + values[1:], 1)
        change = (values[0] - 1) ** 2 + 0.1 * values[1:] @ values[1:]
        return _PRIOR * change - (weights * log_probabilities[np.arange(len(labels)), labels]).sum()

    start = np.append(1, np.zeros(len(counts)))
    bounds = [(_LEAST_SCALE, None), *[(None, None)] * len(counts)]
    scale, *shifts = optimize.minimize(loss, start, bounds=bounds).x
    shift, scaled = np.array(shifts), logits * scale
    if balanced:
        for step in np.geomspace(0.5, 0.01, 60) * (scaled - scaled.mean(0)).std():
            given = np.bincount((scaled + shift).argmax(1), minlength=len(counts))
            shift += step * np.log((counts + 1) / (given + 1)).clip(-1, 1)
    return Calibration(scale, shift)


def cross_calibrated(
    logits: np.ndarray, labels: np.ndarray, halves: np.ndarray, balanced: bool
) -> np.ndarray:
    """Compute the scores to report, calibrating each half of the examples on the other half."""
    scores = special.softmax(logits, 1)
    if len(set(halves)) == 2:
        for half in (halves == 0, halves == 1):
            scores[half] = calibrate(logits[~half], labels[~half], balanced)(logits[half])
    return scores
