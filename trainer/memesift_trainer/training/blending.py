"""Offline gradient blending: weigh each branch's loss by how it fares when trained alone.

BROWALLIA's equations are garbled in print. This is our reading.

- `original` (Wang et al. 2020): gain over squared overfitting. The gain is the fall in validation
  loss from the start to the end. Overfitting is the growth of validation loss less training loss.
- `paper`: one over the growth of validation loss, from its lowest point to the end.
"""

from collections.abc import Callable

import numpy as np
from torch.nn import functional

from memesift_trainer.training.loop import fit
from memesift_trainer.training.stage_dataset import NO_LABEL, StageDataset

BRANCHES = ("fused", "picture", "text")

_EPSILON = 0.01


def branch_weights(
    dataset: StageDataset,
    training_rows: np.ndarray,
    validation_rows: np.ndarray,
    seed: int,
    reset: Callable[[], None],
) -> list[float]:
    """Train each branch alone, and return the weights of their losses, which sum to one.

    `validation_rows` are set aside from the training rows, and are never the rows that are scored.
    """
    curves = [
        _curves(dataset, branch, training_rows, validation_rows, seed, reset)
        for branch in range(len(BRANCHES))
    ]
    weights = np.array([weigh(dataset.stage.blending, *curve) for curve in curves])
    return (weights / weights.sum()).tolist()


def weigh(blending: str, training: np.ndarray, validation: np.ndarray) -> float:
    """Weigh one branch by its losses before training and after each epoch."""
    if blending == "paper":
        return 1 / max(validation[-1] - validation.min(), _EPSILON)
    gap = validation - training
    return max(validation[0] - validation[-1], _EPSILON) / max(gap[-1] - gap[0], _EPSILON) ** 2


def _curves(
    dataset: StageDataset,
    branch: int,
    training_rows: np.ndarray,
    validation_rows: np.ndarray,
    seed: int,
    reset: Callable[[], None],
) -> np.ndarray:
    points = []

    def loss(rows: np.ndarray) -> float:
        logits = dataset.predict(rows)
        return sum(
            functional.cross_entropy(
                logits[head.name][branch], dataset.labels[rows, number], ignore_index=NO_LABEL
            )
            .nan_to_num()
            .item()
            for number, head in enumerate(dataset.heads)
        )

    def measure() -> None:
        points.append((loss(training_rows[: len(validation_rows)]), loss(validation_rows)))

    measure()
    alone = [float(branch == each) for each in range(len(BRANCHES))]
    fit(
        dataset,
        training_rows,
        seed,
        f"Trying the {BRANCHES[branch]} branch",
        alone,
        after_epoch=measure,
    )
    reset()
    return np.array(points).T
