"""Make the vectors that a bundle ships, against which a retrained one is checked."""

from collections.abc import Sequence

import numpy as np
import torch

from memesift_models.bundles.adjustments import columns
from memesift_models.bundles.manifest import Head
from memesift_trainer.data.examples import Example
from memesift_trainer.data.labelled_vectors import UNKNOWN, Evidence
from memesift_trainer.synthetic.sentences import group_named
from memesift_trainer.training.trainable_model import Workbench


@torch.no_grad()
def as_evidence(bench: Workbench, served: Sequence[Head], examples: Sequence[Example]) -> Evidence:
    """A label head has no labels there but its own."""
    network, rows = bench.network.eval(), [each.row for each in examples]
    picture, text = (
        bench.picture_rows(rows).float(),
        bench.text_rows([r.text for r in rows]).float(),
    )
    output = network.heads(picture.to(bench.device), text.to(bench.device)).cpu().numpy()
    scores = {head: output[:, columns(network.heads.heads)[head.name]] for head in served}
    labels = [
        [each.labels.get(head.name, UNKNOWN) for each in examples]
        if head.is_risk
        else own.argmax(1)
        for head, own in scores.items()
    ]
    is_mention = [bool(e.source.made and e.source.made.kinds == ("mention",)) for e in examples]
    return Evidence(
        served,
        np.hstack([picture[:, : network.picture.parts[0]], text[:, : network.text.parts[0]]]),
        np.hstack(list(scores.values())),
        np.array(labels).T.copy(),
        np.array([group_named(r.text) * named for r, named in zip(rows, is_mention, strict=True)]),
    )
