"""Compute a picture's layout vector: its template vector, if a bundle has learned no template."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from memesift_models.bundles.manifest import TEMPLATE_WIDTH

_SIDE = 9
# Captions sit at the top and the bottom.
_ROW_WEIGHTS = np.sin(np.linspace(0, np.pi, _SIDE + 2)[1:-1, None, None]) ** 2


def layout_vectors(frames: Sequence[np.ndarray]) -> np.ndarray:
    """Return a unit vector of each frame's coarse colours.

    Bands and borders, which unrelated memes share, are taken out.
    """
    vectors = np.zeros((len(frames), TEMPLATE_WIDTH), np.float32)
    for vector, frame in zip(vectors, frames, strict=True):
        small = np.array(Image.fromarray(frame).resize((_SIDE, _SIDE), Image.Resampling.BOX), float)
        small -= small.mean(1, keepdims=True)
        small -= small.mean(0, keepdims=True)
        layout = (small * _ROW_WEIGHTS).ravel()
        vector[: len(layout)] = layout / (np.linalg.norm(layout) + 1e-6)
    return vectors
