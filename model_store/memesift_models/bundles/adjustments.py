"""What a platform's decisions add to a bundle: for some heads, a linear layer on stored vectors.

It acts on the scores that the network gave. So it can be learned and applied without pictures,
encoders or PyTorch, and whatever the network knew stays as it is underneath.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from memesift_models.bundles.manifest import Head

# For each head: a row for each of its scores, of weights on the vectors, one on the
# score's own logit, and a bias.
Adjustments = Mapping[str, np.ndarray]

_EPSILON = 1e-6


def columns(heads: Sequence[Head]) -> dict[str, slice]:
    """Where each head's scores stand in a row of them."""
    ends = np.cumsum([head.width for head in heads]).tolist()
    return {head.name: slice(end - head.width, end) for head, end in zip(heads, ends, strict=True)}


def as_logits(scores: np.ndarray) -> np.ndarray:
    """Of one head. A risk's single column is its log odds."""
    scores = scores.clip(_EPSILON, 1 - _EPSILON)
    return np.log(scores / (1 - scores) if scores.shape[1] == 1 else scores)


def as_scores(logits: np.ndarray) -> np.ndarray:
    if logits.shape[1] == 1:
        return (1 + np.tanh(logits / 2)) / 2
    raised = np.exp(logits - logits.max(1, keepdims=True))
    return raised / raised.sum(1, keepdims=True)


def adjust(
    heads: Sequence[Head], adjustments: Adjustments, scores: np.ndarray, vectors: np.ndarray
) -> np.ndarray:
    """`vectors` are each meme's picture vector and text vector, side by side."""
    adjusted = scores.copy()
    for name, span in columns(heads).items():
        if (layer := adjustments.get(name)) is not None:
            adjusted[:, span] = as_scores(adjusted_logits(layer, scores[:, span], vectors))
    return adjusted


def adjusted_logits(
    layer: np.ndarray | None, scores: np.ndarray, vectors: np.ndarray
) -> np.ndarray:
    logits = as_logits(scores)
    if layer is None:
        return logits
    return logits * (1 + layer[:, -2]) + vectors @ layer[:, :-2].T + layer[:, -1]
