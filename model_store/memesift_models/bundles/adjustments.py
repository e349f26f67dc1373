"""Apply a retrained bundle's adjustments: for some heads, a linear layer on stored vectors.

An adjustment is learned from a platform's decisions, and acts on the scores that the network gave.
So it can be learned and applied without pictures, encoders or PyTorch, and the network underneath
stays as it is.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from memesift_models.bundles.manifest import Head

# Each adjusted head has a matrix with a row for each of its scores. A row holds the weights on the
# vectors, then a weight on that score's logit, then a bias.
Adjustments = Mapping[str, np.ndarray]

_EPSILON = 1e-6


def columns(heads: Sequence[Head]) -> dict[str, slice]:
    """Return the columns that each head's scores occupy in a row of all the scores."""
    ends = np.cumsum([head.width for head in heads]).tolist()
    return {head.name: slice(end - head.width, end) for head, end in zip(heads, ends, strict=True)}


def as_logits(scores: np.ndarray) -> np.ndarray:
    """Convert one head's scores to logits. A risk's single column becomes its log odds."""
    scores = scores.clip(_EPSILON, 1 - _EPSILON)
    return np.log(scores / (1 - scores) if scores.shape[1] == 1 else scores)


def as_scores(logits: np.ndarray) -> np.ndarray:
    """Convert one head's logits to scores: a sigmoid for a risk, and a softmax for a label."""
    if logits.shape[1] == 1:
        return (1 + np.tanh(logits / 2)) / 2
    raised = np.exp(logits - logits.max(1, keepdims=True))
    return raised / raised.sum(1, keepdims=True)


def adjust(
    heads: Sequence[Head], adjustments: Adjustments, scores: np.ndarray, vectors: np.ndarray
) -> np.ndarray:
    """Return the scores of all heads, with the adjustments applied.

    A row of `vectors` is a meme's picture vector followed by its text vector.
    """
    adjusted = scores.copy()
    for name, span in columns(heads).items():
        if (layer := adjustments.get(name)) is not None:
            adjusted[:, span] = as_scores(adjusted_logits(layer, scores[:, span], vectors))
    return adjusted


def adjusted_logits(
    layer: np.ndarray | None, scores: np.ndarray, vectors: np.ndarray
) -> np.ndarray:
    """Return one head's logits after its adjustment `layer`, or unchanged if it has none."""
    logits = as_logits(scores)
    if layer is None:
        return logits
    return logits * (1 + layer[:, -2]) + vectors @ layer[:, :-2].T + layer[:, -1]
