"""Run one stage of a recipe, or take its result from the cache."""

import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save, save_file
from torch import Tensor

from memesift_core.cache import cached
from memesift_core.errors import UserError
from memesift_trainer.data import splits
from memesift_trainer.data.disk_cache import digest
from memesift_trainer.data.examples import LabelledExample, label_index
from memesift_trainer.data.rows import Row
from memesift_trainer.recipes.recipe import HeadRecipe, Recipe, Source, Stage
from memesift_trainer.training import blending
from memesift_trainer.training.loop import fit, trainable_weights
from memesift_trainer.training.stage_dataset import StageDataset
from memesift_trainer.training.trainable_model import TrainableModel

LEAST_EXAMPLES = 5

_RESULT = "stage.safetensors"
_OUT_OF_FOLD = "out_of_fold."
_EMPTY_COPIES = 100
# Raise it when a change to training outdates cached stages.
_REVISION = 1


@dataclass(frozen=True)
class StageResult:
    """What a finished stage leaves for calibrating and scoring its heads."""

    stage: Stage
    heads: list[HeadRecipe]
    examples: list[LabelledExample]
    groups: np.ndarray
    held_out_rows: np.ndarray
    """The positions of the examples that can be scored: all of them, if the stage has folds."""
    out_of_fold: dict[str, Tensor]
    """Each head's out-of-fold logits, if the stage has folds."""


def run_stage(
    model: TrainableModel, recipe: Recipe, name: str, examples: list[LabelledExample]
) -> StageResult:
    """Train the recipe's stage `name`, or load its cached weights, into `model`."""
    stage = recipe.stages[name]
    heads = [head for head in recipe.heads if head.name in stage.heads]
    examples = examples + _without_words(heads, len(examples))
    groups = splits.copy_groups([each.row for each in examples])
    held = np.zeros(len(examples), bool) if stage.folds else splits.held_out(examples, groups)
    _check_counts(heads, [each for each, out in zip(examples, held, strict=True) if not out])
    dataset = StageDataset(model, stage, heads, examples)
    seed = recipe.seed if stage.seed is None else stage.seed

    def train_into(folder: Path) -> None:
        print(f"Stage `{name}`: {(~held).sum():,} examples.", flush=True)
        checkpoint = folder.with_suffix(".checkpoint")
        result = _train_stage(
            dataset, recipe, np.flatnonzero(~held), groups, seed, name, checkpoint
        )
        save_file(result, folder / _RESULT)
        checkpoint.unlink(missing_ok=True)

    result = load_file(cached(f"stages/{stage_key(dataset, recipe, seed)}", train_into) / _RESULT)
    folded = {k.removeprefix(_OUT_OF_FOLD): v for k, v in result.items() if _OUT_OF_FOLD in k}
    model.load({key: value for key, value in result.items() if _OUT_OF_FOLD not in key})
    held_out_rows = np.arange(len(examples)) if stage.folds else np.flatnonzero(held)
    return StageResult(stage, heads, examples, groups, held_out_rows, folded)


def stage_key(dataset: StageDataset, recipe: Recipe, seed: int) -> str:
    """Compute a stage's cache key from its inputs and the weights that it starts from.

    Recipes that begin alike, such as a paper's ablations, share those stages. The key includes the
    `repr` of the stage, so renaming a recipe's classes or fields outdates the cache.
    """
    needs_pictures = any(head.reads != "words" for head in dataset.heads)
    encoders = recipe.encoders.model_dump(
        exclude_defaults=True, exclude=None if needs_pictures else {"text_tokens"}
    )
    relevant = {k: v for k, v in encoders.items() if needs_pictures or "picture" not in k}
    designs = [(head.head(), recipe.fusion_of(head)) for head in dataset.heads]
    rows = [(each.row.text, each.labels, each.row.held_out) for each in dataset.examples]
    return digest(
        repr((_REVISION, seed, relevant, designs, dataset.stage, rows, bool(recipe.start_from))),
        save(dataset.model.weights()),
        *(digest(each.row.picture_bytes()) for each in dataset.examples if each.row.image),
    )


def _train_stage(
    dataset: StageDataset,
    recipe: Recipe,
    rows: np.ndarray,
    groups: np.ndarray,
    seed: int,
    name: str,
    checkpoint: Path,
) -> dict[str, Tensor]:
    model, stage = dataset.model, dataset.stage
    dataset.prepare()
    start = {key: value.detach().clone() for key, value in trainable_weights(dataset).items()}
    anchor = start if recipe.start_from else None

    def reset() -> None:
        model.network.load_state_dict(start, strict=False)

    shares: list[float] = [1, 1, 1]
    if stage.blending != "none":
        aside = splits.folds(groups, 6, seed)[rows] == 0
        training_rows = np.array(random.Random(seed).sample(list(rows[~aside]), (~aside).sum()))
        shares = blending.branch_weights(dataset, training_rows, rows[aside], seed, reset)
        print(
            "Blending:", *(f"{n} {s:.2f}" for n, s in zip(blending.BRANCHES, shares, strict=True))
        )

    result: dict[str, Tensor] = {}
    fold_of = splits.folds(groups, stage.folds or 1, seed)
    for fold in np.unique(fold_of) if stage.folds else ():
        in_fold = fold_of == fold
        fit(dataset, rows[~in_fold], seed, f"Fold {fold + 1} of {stage.folds}", shares, anchor)
        for head, (logits, *_) in dataset.predict(rows[in_fold]).items():
            empty = torch.zeros(len(rows), logits.shape[1])
            result.setdefault(_OUT_OF_FOLD + head, empty)[in_fold] = logits
        reset()
    fit(dataset, rows, seed, f"Training `{name}`", shares, anchor, checkpoint)
    model.trained |= start.keys()
    return result | {key: value for key, value in model.weights().items() if key in start}


def _without_words(heads: list[HeadRecipe], examples: int) -> list[LabelledExample]:
    labels = {h.name: label_index(h, h.without_words) for h in heads if h.without_words is not None}
    empty = LabelledExample(Row("no caption", ""), Source(), labels)
    return [empty] * min(_EMPTY_COPIES, examples // 50) if labels else []


def _check_counts(heads: list[HeadRecipe], examples: list[LabelledExample]) -> None:
    for head in heads:
        counts = Counter(each.labels[head.name] for each in examples if head.name in each.labels)
        few = [name for index, name in enumerate(head.names) if counts[index] < LEAST_EXAMPLES]
        if len(head.names) - len(few) < 2:
            raise UserError(
                f"`{head.name}` needs {LEAST_EXAMPLES} training examples each of two labels or "
                f"more. It has fewer of {', '.join(few)}, once copies and a test set are held out."
            )
        if few:
            print(f"`{head.name}` has too few examples to learn {', '.join(few)}.")
