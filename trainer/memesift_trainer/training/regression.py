"""Build the regression set: the vectors in a bundle against which a retrained one is checked."""

from collections.abc import Sequence

import numpy as np
import torch

from memesift_models.bundles.adjustments import columns
from memesift_models.bundles.manifest import Head
from memesift_trainer.data.examples import LabelledExample
from memesift_trainer.data.labelled_vectors import UNKNOWN, LabelledVectors
from memesift_trainer.synthetic.sentences import group_named
from memesift_trainer.training.trainable_model import TrainableModel


@torch.no_grad()
def encode_examples(
    model: TrainableModel, served: Sequence[Head], examples: Sequence[LabelledExample]
) -> LabelledVectors:
    """Encode and score examples with the model.

    A risk takes its labels from the examples. A label head takes the network's predictions.
    """
    network, rows = model.network.eval(), [each.row for each in examples]
    picture, text = (
        model.picture_rows(rows).float(),
        model.text_rows([r.text for r in rows]).float(),
    )
    output = network.heads(picture.to(model.device), text.to(model.device)).cpu().numpy()
    scores = {head: output[:, columns(network.heads.heads)[head.name]] for head in served}
    labels = [
        [each.labels.get(head.name, UNKNOWN) for each in examples]
        if head.is_risk
        else head_scores.argmax(1)
        for head, head_scores in scores.items()
    ]
    is_mention = [bool(e.source.made and e.source.made.kinds == ("mention",)) for e in examples]
    return LabelledVectors(
        served,
        np.hstack([picture[:, : network.picture.parts[0]], text[:, : network.text.parts[0]]]),
        np.hstack(list(scores.values())),
        np.array(labels).T.copy(),
        np.array([group_named(r.text) * named for r, named in zip(rows, is_mention, strict=True)]),
    )
