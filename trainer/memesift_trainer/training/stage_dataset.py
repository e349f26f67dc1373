"""Turn a stage's examples into the batches and logits that the training loop works with."""

import random
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from memesift_models.media.decode import resize_square
from memesift_trainer.data.examples import LabelledExample
from memesift_trainer.recipes.recipe import HeadRecipe, Stage
from memesift_trainer.synthetic.ocr_noise import as_caption, with_ocr_noise
from memesift_trainer.training.trainable_model import TrainableModel

NO_LABEL = -1

_NOISES = {"none": lambda text, _: text, "captions": as_caption, "slips": with_ocr_noise}
_SORTED_BATCHES = 50
_PREDICTION_BATCH = 128

# Examples' positions, and their tokens where the text tower runs.
Batch = tuple[list[int], list[list[int]]]


class StageDataset:
    """A stage's examples, and the model that computes their logits.

    A tower that the stage tunes runs on each batch. A frozen tower runs once.
    """

    def __init__(
        self,
        model: TrainableModel,
        stage: Stage,
        heads: Sequence[HeadRecipe],
        examples: list[LabelledExample],
    ) -> None:
        self.model, self.stage, self.heads, self.examples = model, stage, heads, examples
        self.labels = torch.tensor(
            [[each.labels.get(head.name, NO_LABEL) for head in heads] for each in examples]
        )
        self.weights = torch.tensor([each.source.weight for each in examples])
        tunes_emotion_layers = (
            "emotion" in stage.tunes and model.network.picture.spec.emotion_layers > 0
        )
        self._runs_pictures = "picture" in stage.tunes or tunes_emotion_layers
        self._runs_text = "text" in stage.tunes

    def epoch(self, rows: np.ndarray, rng: random.Random) -> list[Batch]:
        """Return an epoch's shuffled batches. If the text tower runs, each holds like lengths."""
        order, size = self._draw(rows.tolist(), rng), self.stage.batch
        noise = _NOISES[self.stage.noise]
        tokens = self._tokens([noise(self.examples[i].row.text, rng) for i in order])
        positions = list(range(len(order)))
        if self._runs_text:
            positions.sort(
                key=lambda position: (position // (size * _SORTED_BATCHES), len(tokens[position]))
            )
        # Even sizes, as a last batch of one example could not be normalised.
        cuts = np.array_split(positions, max(1, len(positions) // size))
        batches = [([order[p] for p in cut], [tokens[p] for p in cut]) for cut in cuts]
        return rng.sample(batches, len(batches))

    def logits(self, batch: Batch) -> dict[str, list[Tensor]]:
        (rows, tokens), model = batch, self.model
        network, device = model.network, model.device
        if all(head.reads == "words" for head in self.heads):
            picture = torch.zeros(len(rows), network.picture.width)
        elif self._runs_pictures:
            with model.autocast():
                picture = network.picture(self._frames_of(rows).to(device))
        else:
            picture = self._picture_rows[rows]
        if not any("words" in head.reads for head in self.heads):
            text = torch.zeros(len(rows), network.text.width)
        else:
            text = model.encode_tokens(tokens) if self._runs_text else self._text_rows[rows]
        inputs = (side.to(device).float() for side in (picture, text))
        if not any("attention" in spec.kind for spec in network.heads.specs.values()):
            return network.heads.logits(self.heads, *inputs)
        with model.autocast():
            return network.heads.logits(self.heads, *inputs)

    @torch.no_grad()
    def predict(self, rows: np.ndarray) -> dict[str, list[Tensor]]:
        """Return each head's logits for these rows, in order, without training."""
        self.model.network.eval()
        tokens = self._tokens([self.examples[row].row.text for row in rows])
        order = np.argsort([len(each) for each in tokens], kind="stable")
        parts = [
            self.logits((rows[cut].tolist(), [tokens[position] for position in cut]))
            for cut in np.array_split(order, -(-len(rows) // _PREDICTION_BATCH))
        ]
        return {
            name: [
                torch.cat([part[name][branch] for part in parts]).cpu()[np.argsort(order)]
                for branch in range(len(branches))
            ]
            for name, branches in parts[0].items()
        }

    def prepare(self) -> None:
        """Run the frozen towers now, so that their progress shows apart from the loop's."""
        self.predict(np.arange(1))

    def _draw(self, rows: list[int], rng: random.Random) -> list[int]:
        """Draw an epoch's rows.

        Only training rows come here, so oversampling never crosses a split.
        """
        by_source: dict[int, list[int]] = {}
        for row in rows:
            by_source.setdefault(id(self.examples[row].source), []).append(row)
        drawn = []
        for source_rows in by_source.values():
            drawn += rng.sample(
                source_rows,
                min(
                    len(source_rows), self.examples[source_rows[0]].source.rows or len(source_rows)
                ),
            )
        if self.stage.balance == "oversample":
            labels = self.labels[drawn, 0].numpy() - NO_LABEL
            drawn = rng.choices(drawn, (1 / np.bincount(labels)[labels]).tolist(), k=len(drawn))
        return rng.sample(drawn, len(drawn))

    def _tokens(self, texts: list[str]) -> list[list[int]]:
        return self.model.tokens(texts) if self._runs_text else [[]] * len(texts)

    def _frames_of(self, rows: list[int]) -> Tensor:
        side = self.stage.picture_side or self.model.network.picture.side
        return torch.from_numpy(
            np.stack([resize_square(self.examples[i].row.frame(), side) for i in rows])
        )

    @cached_property
    def _picture_rows(self) -> Tensor:
        pictured = [index for index, each in enumerate(self.examples) if each.row.image]
        rows = self.model.picture_rows([self.examples[index].row for index in pictured])
        if len(pictured) == len(self.examples):
            return rows
        padded = rows.new_zeros(len(self.examples), rows.shape[1])
        padded[pictured] = rows
        return padded

    @cached_property
    def _text_rows(self) -> Tensor:
        return self.model.text_rows([each.row.text for each in self.examples])
