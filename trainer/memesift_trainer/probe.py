"""Fit a linear head on frozen vectors, and score it with a meme's copies kept on one side."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.neighbors import radius_neighbors_graph

from memesift_models.captions import letters
from memesift_models.manifest import Head
from memesift_trainer.recipe import HeadRecipe

_FOLDS = 5
_INVERSE_PENALTY = 0.001
_COPY_COSINE = 0.93


def fit(head: HeadRecipe, vectors: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A linear layer's weight and bias."""
    mean, spread = vectors.mean(0), vectors.std(0) + 1e-6
    model = LogisticRegression(
        C=_INVERSE_PENALTY, class_weight="balanced" if head.balanced else None, max_iter=500
    ).fit((vectors - mean) / spread, labels)
    weight = model.coef_ / spread
    bias = model.intercept_ - weight @ mean
    if len(head.classes) == 2:  # scikit-learn gives one logit for two classes
        return np.vstack([np.zeros_like(weight), weight]), np.append(0, bias)
    return weight, bias


def can_fold(labels: np.ndarray, groups: np.ndarray) -> bool:
    return all(len(set(groups[labels == label])) >= _FOLDS for label in set(labels))


def out_of_fold(
    head: HeadRecipe, vectors: np.ndarray, labels: np.ndarray, groups: np.ndarray, seed: int
) -> np.ndarray:
    """Each example's logits, from a head that saw neither it nor its copies."""
    logits = np.empty((len(labels), head.width))
    folds = StratifiedGroupKFold(_FOLDS, shuffle=True, random_state=seed)
    for seen, unseen in folds.split(vectors, labels, groups):
        weight, bias = fit(head, vectors[seen], labels[seen])
        logits[unseen] = vectors[unseen] @ weight.T + bias
    return logits


def copy_groups(pictures: np.ndarray, captions: Sequence[str]) -> np.ndarray:
    """Join memes that look nearly alike or say the same. It errs towards joining."""
    alike = radius_neighbors_graph(pictures, 1 - _COPY_COSINE, metric="cosine").tolil()
    first_to_say: dict[str, int] = {}
    for index, caption in enumerate(captions):
        if words := letters(caption):
            alike[index, first_to_say.setdefault(words, index)] = 1
    return sparse.csgraph.connected_components(alike, directed=False)[1]


def score(head: Head, logits: np.ndarray, labels: np.ndarray) -> tuple[str, float]:
    if head.is_risk:
        return "auroc", round(float(roc_auc_score(labels, logits[:, 0])), 3)
    return "macro_f1", round(float(f1_score(labels, logits.argmax(1), average="macro")), 3)
