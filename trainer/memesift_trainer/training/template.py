"""Learn the projection under which memes on one picture are near, whatever their captions."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import linalg

from memesift_models.bundles.manifest import TEMPLATE_WIDTH
from memesift_trainer.data.rows import Row
from memesift_trainer.training.trainable_model import TrainableModel

_SHRINKAGE = 0.3


def fit_template(model: TrainableModel, rows: Sequence[Row]) -> None:
    """Fit the model's template projection. `rows` are several memes on each of many pictures."""
    features = model.network.heads.template_features(model.picture_rows(rows)).double().numpy()
    _, pictures = np.unique([str(row.origin) for row in rows], return_inverse=True)
    weight, bias = discriminants(features, pictures)
    layer = {"heads.template.weight": weight, "heads.template.bias": bias}
    model.load({name: torch.tensor(values, dtype=torch.float32) for name, values in layer.items()})


def discriminants(features: np.ndarray, pictures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the directions in which pictures differ most, relative to what captions and edits
    change.

    This is linear discriminant analysis. It returns a linear layer's weight and bias.
    """
    mean, spread = features.mean(0), features.std(0) + 1e-6
    features = (features - mean) / spread
    centres = np.stack([features[pictures == each].mean(0) for each in range(pictures.max() + 1)])
    within = np.cov((features - centres[pictures]).T)
    within += _SHRINKAGE * np.trace(within) / len(within) * np.eye(len(within))
    count = min(TEMPLATE_WIDTH, len(within))
    top = (len(within) - count, len(within) - 1)
    _, directions = linalg.eigh(np.cov(centres.T), within, subset_by_index=top)
    weight = np.zeros((TEMPLATE_WIDTH, len(within)))
    weight[:count] = directions.T / spread
    return weight, -weight @ mean
