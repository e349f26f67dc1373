"""Train a recipe into a bundle."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save

from memesift_core.errors import UserError
from memesift_core.hardware import Precision
from memesift_core.toml_file import read_toml
from memesift_models.bundles.bundle import REGRESSION_FILE, WEIGHTS_FILE, Bundle, write_bundle
from memesift_models.bundles.manifest import Credit, Design
from memesift_models.network.network import Network
from memesift_trainer.data import splits
from memesift_trainer.data.disk_cache import digest
from memesift_trainer.data.examples import LabelledExample, read_examples, source_rows
from memesift_trainer.evaluation.scores import measure
from memesift_trainer.recipes.recipe import HeadRecipe, Recipe
from memesift_trainer.training.calibrate import calibrate, cross_calibrated
from memesift_trainer.training.regression import encode_examples
from memesift_trainer.training.stage import StageResult, run_stage
from memesift_trainer.training.stage_dataset import StageDataset
from memesift_trainer.training.start import (
    apply_stand_ins,
    load_start,
    pin_encoders,
    starting_bundle,
)
from memesift_trainer.training.template import fit_template
from memesift_trainer.training.trainable_model import TrainableModel

_CREDITS = Path(__file__).with_name("credits.toml")


@dataclass(frozen=True)
class Predictions:
    """A head's calibrated scores for examples that it never learned from."""

    head: HeadRecipe
    examples: list[LabelledExample]
    scores: np.ndarray

    def by_source(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Return the scores and labels of each table that has more than one label."""
        names = np.array([each.source.name for each in self.examples])
        labels = np.array([each.labels[self.head.name] for each in self.examples])
        parts = {str(name): names == name for name in np.unique(names)}
        return {n: (self.scores[p], labels[p]) for n, p in parts.items() if len(set(labels[p])) > 1}


@dataclass(frozen=True)
class TrainingResult:
    bundle: Bundle
    predictions: dict[str, Predictions]


def train(
    recipe: Recipe, data: Path, out: Path, device: str, precision: Precision
) -> TrainingResult:
    """Train a recipe on the tables in `data`, and write the bundle to `out`.

    Finished stages are cached, and an unfinished one resumes. Raises `UserError` if the data or the
    recipe is at fault.
    """
    heads = {head.name: head for head in recipe.heads}
    examples = {n: read_examples(stage.sources, heads, data) for n, stage in recipe.stages.items()}
    recipe = pin_encoders(apply_stand_ins(recipe, data))
    start_bundle = starting_bundle(recipe)
    template = (
        "new"
        if recipe.template_source
        else start_bundle.manifest.template
        if start_bundle
        else None
    )
    torch.manual_seed(recipe.seed)
    network = Network(recipe.model_copy(update={"template": template}))
    model = TrainableModel(network.to(device).eval(), device, precision)
    load_start(model, recipe, data)

    stages = [
        run_stage(model, recipe, name, stage_examples) for name, stage_examples in examples.items()
    ]
    predictions: dict[str, Predictions] = {}
    for result in reversed(stages):  # a head is scored on the last stage that taught it
        wanted = [h for h in result.heads if h.serve and h.name not in predictions]
        predictions |= _calibrate(model, result, wanted)
    if recipe.template_source:
        fit_template(model, source_rows(recipe.template_source, data))
        template = digest(save(model.weights("heads.template.")))[:12]
    files, served = {}, [head.head() for head in recipe.heads if head.serve]
    if recipe.regression_sources:
        regression_examples = read_examples(recipe.regression_sources, heads, data)
        files[REGRESSION_FILE] = encode_examples(model, served, regression_examples).packed()
    return TrainingResult(
        _write(model, recipe, template, predictions, start_bundle, files, out), predictions
    )


def _calibrate(
    model: TrainableModel, result: StageResult, heads: list[HeadRecipe]
) -> dict[str, Predictions]:
    """Calibrate the heads on a stage's held-out examples, and return their predictions.

    Synthetic examples are left out, as they are too easy to calibrate on or to score.
    """
    real = [
        row
        for row in result.held_out_rows
        if result.examples[row].source.table and not result.examples[row].source.is_synthetic
    ]
    examples = [result.examples[row] for row in real]
    if not (heads and examples):
        return {}
    logits = {name: values[real] for name, values in result.out_of_fold.items()}
    if not logits:
        dataset = StageDataset(model, result.stage, heads, examples)
        logits = {k: v[0] for k, v in dataset.predict(np.arange(len(examples))).items()}
    halves, balanced = splits.folds(result.groups, 2, 1)[real], result.stage.balance != "none"
    predictions = {}
    for head in heads:
        if labelled := [
            position for position, each in enumerate(examples) if head.name in each.labels
        ]:
            labels = np.array([examples[position].labels[head.name] for position in labelled])
            raw, even = logits[head.name][labelled].double().numpy(), balanced and not head.is_risk
            fitted = calibrate(raw, labels, even)
            values = {"scale": [fitted.scale], "shift": fitted.shift}
            name = f"heads.calibration.{head.name}"
            model.load({f"{name}.{k}": torch.tensor(v).float() for k, v in values.items()})
            scores = cross_calibrated(raw, labels, halves[labelled], even)
            predictions[head.name] = Predictions(
                head, [examples[position] for position in labelled], scores
            )
    return predictions


def _write(
    model: TrainableModel,
    recipe: Recipe,
    template: str | None,
    predictions: dict[str, Predictions],
    start_bundle: Bundle | None,
    files: dict[str, bytes],
    out: Path,
) -> Bundle:
    served = tuple(head.head() for head in recipe.heads if head.serve)
    design = Design(
        encoders=recipe.encoders, fusions=recipe.fusions, heads=served, template=template
    )
    unserved = [p for h in recipe.heads if not h.serve for p in model.network.heads.prefixes(h)]
    kept = {prefix for head in served for prefix in model.network.heads.prefixes(head)}
    dropped = tuple(set(unserved) - kept)
    for name in model.network.state_dict():
        if name.startswith((*kept, "heads.adapter.")) and name not in model.trained:
            raise UserError(
                f"No stage trains {name}, and the recipe starts from no bundle with it."
            )
    old = start_bundle.manifest.scores if start_bundle else {}
    scores = {name: value for name, value in old.items() if name.split("/")[0] not in predictions}
    for name, predicted in predictions.items():
        for source, scored in predicted.by_source().items():
            measures = measure(predicted.head, *scored).items()
            scores |= {f"{name}/{source}/{what}": round(value, 3) for what, value in measures}
    return write_bundle(
        out,
        files
        | {
            WEIGHTS_FILE: save(
                {k: v for k, v in model.weights().items() if not k.startswith(dropped)}
            )
        },
        dict(design)
        | recipe.model_dump(include={"about", "thresholds", "known_failures"})
        | {"recipe": recipe.name, "scores": scores, "credits": _credits(recipe, start_bundle)}
        | {"vector_widths": (model.network.picture.parts[0], model.network.text.parts[0])},
    )


def _credits(recipe: Recipe, start_bundle: Bundle | None) -> tuple[Credit, ...]:
    known = read_toml(_CREDITS)
    credits = [*(start_bundle.manifest.credits if start_bundle else ()), *recipe.credits]
    for source in (source for stage in recipe.stages.values() for source in stage.sources):
        if source.table:
            default = {
                "data": source.name,
                "source": "the trainer's own table",
                "terms": "its owner's",
            }
            credits.append(Credit(**known.get(source.name, default)))
        if source.is_synthetic:
            credits.append(Credit(**known["made"]))
    return tuple(dict.fromkeys(credits))
