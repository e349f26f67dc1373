"""A picture's layout, as a vector that a caption hardly moves.

The picture encoder reads captions, so its vectors tell one template from another poorly.
"""

import numpy as np
from PIL import Image

SIDE = 16

# Captions sit at the top and the bottom.
_ROW_WEIGHTS = np.sin(np.linspace(0, np.pi, SIDE + 2)[1:-1, None, None]) ** 2


def sketch(frame: np.ndarray) -> np.ndarray:
    """A unit vector. Bands and borders, which unrelated memes share, are taken out."""
    small = np.array(Image.fromarray(frame).resize((SIDE, SIDE), Image.Resampling.BOX), float)
    small -= small.mean(1, keepdims=True)
    small -= small.mean(0, keepdims=True)
    vector = (small * _ROW_WEIGHTS).ravel()
    return vector / (np.linalg.norm(vector) + 1e-6)
