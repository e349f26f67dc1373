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
from memesift_trainer.data.examples import Example, read_examples, source_rows
from memesift_trainer.evaluation.scores import measure
from memesift_trainer.recipes.recipe import HeadRecipe, Recipe
from memesift_trainer.training.calibrate import calibrate, cross_calibrated
from memesift_trainer.training.regression import as_evidence
from memesift_trainer.training.stage import Taught, run_stage
from memesift_trainer.training.stage_dataset import StageDataset
from memesift_trainer.training.start import load_start, starting_bundle, with_stand_ins
from memesift_trainer.training.template import fit_template
from memesift_trainer.training.trainable_model import Workbench

_CREDITS = Path(__file__).with_name("credits.toml")


@dataclass(frozen=True)
class Predictions:
    """A head's calibrated scores for examples that it never learned from."""

    head: HeadRecipe
    examples: list[Example]
    scores: np.ndarray

    def by_source(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Scores and labels, for each table that has more than one label."""
        names = np.array([each.source.name for each in self.examples])
        labels = np.array([each.labels[self.head.name] for each in self.examples])
        parts = {str(name): names == name for name in np.unique(names)}
        return {n: (self.scores[p], labels[p]) for n, p in parts.items() if len(set(labels[p])) > 1}


@dataclass(frozen=True)
class Trained:
    bundle: Bundle
    predictions: dict[str, Predictions]


def train(recipe: Recipe, data: Path, out: Path, device: str, precision: Precision) -> Trained:
    """Finished stages are cached, and an unfinished one resumes. Raises `UserError`."""
    heads = {head.name: head for head in recipe.heads}
    examples = {n: read_examples(stage.sources, heads, data) for n, stage in recipe.stages.items()}
    recipe = with_stand_ins(recipe, data)
    before = starting_bundle(recipe)
    template = "new" if recipe.template_source else before.manifest.template if before else None
    torch.manual_seed(recipe.seed)
    network = Network(recipe.model_copy(update={"template": template}))
    bench = Workbench(network.to(device).eval(), device, precision)
    load_start(bench, recipe, data)

    stages = [run_stage(bench, recipe, name, own) for name, own in examples.items()]
    predictions: dict[str, Predictions] = {}
    for taught in reversed(stages):  # a head is scored on the last stage that taught it
        wanted = [h for h in taught.heads if h.serve and h.name not in predictions]
        predictions |= _calibrate(bench, taught, wanted)
    if recipe.template_source:
        fit_template(bench, source_rows(recipe.template_source, data))
        template = digest(save(bench.weights("heads.template.")))[:12]
    files, served = {}, [head.head() for head in recipe.heads if head.serve]
    if recipe.regression_sources:
        unseen = read_examples(recipe.regression_sources, heads, data)
        files[REGRESSION_FILE] = as_evidence(bench, served, unseen).packed()
    return Trained(_write(bench, recipe, template, predictions, before, files, out), predictions)


def _calibrate(bench: Workbench, taught: Taught, heads: list[HeadRecipe]) -> dict[str, Predictions]:
    """Made examples are too easy to calibrate on or to score."""
    real = [
        row
        for row in taught.unseen
        if taught.examples[row].source.table and not taught.examples[row].source.made
    ]
    examples = [taught.examples[row] for row in real]
    if not (heads and examples):
        return {}
    logits = {name: values[real] for name, values in taught.out_of_fold.items()}
    if not logits:
        lesson = StageDataset(bench, taught.stage, heads, examples)
        logits = {k: v[0] for k, v in lesson.predict(np.arange(len(examples))).items()}
    halves, balanced = splits.folds(taught.groups, 2, 1)[real], taught.stage.balance != "none"
    predictions = {}
    for head in heads:
        if own := [place for place, each in enumerate(examples) if head.name in each.labels]:
            labels = np.array([examples[place].labels[head.name] for place in own])
            raw, even = logits[head.name][own].double().numpy(), balanced and not head.is_risk
            fitted = calibrate(raw, labels, even)
            values = {"scale": [fitted.scale], "shift": fitted.shift}
            name = f"heads.calibration.{head.name}"
            bench.load({f"{name}.{k}": torch.tensor(v).float() for k, v in values.items()})
            scores = cross_calibrated(raw, labels, halves[own], even)
            predictions[head.name] = Predictions(head, [examples[place] for place in own], scores)
    return predictions


def _write(
    bench: Workbench,
    recipe: Recipe,
    template: str | None,
    predictions: dict[str, Predictions],
    before: Bundle | None,
    files: dict[str, bytes],
    out: Path,
) -> Bundle:
    served = tuple(head.head() for head in recipe.heads if head.serve)
    design = Design(
        encoders=recipe.encoders, fusions=recipe.fusions, heads=served, template=template
    )
    unserved = [p for h in recipe.heads if not h.serve for p in bench.network.heads.prefixes(h)]
    kept = {prefix for head in served for prefix in bench.network.heads.prefixes(head)}
    dropped = tuple(set(unserved) - kept)
    for name in bench.network.state_dict():
        if name.startswith((*kept, "heads.adapter.")) and name not in bench.trained:
            raise UserError(
                f"No stage trains {name}, and the recipe starts from no bundle with it."
            )
    old = before.manifest.scores if before else {}
    scores = {name: value for name, value in old.items() if name.split("/")[0] not in predictions}
    for name, own in predictions.items():
        for source, scored in own.by_source().items():
            measures = measure(own.head, *scored).items()
            scores |= {f"{name}/{source}/{what}": round(value, 3) for what, value in measures}
    return write_bundle(
        out,
        files
        | {
            WEIGHTS_FILE: save(
                {k: v for k, v in bench.weights().items() if not k.startswith(dropped)}
            )
        },
        dict(design)
        | recipe.model_dump(include={"about", "thresholds", "known_failures"})
        | {"recipe": recipe.name, "scores": scores, "credits": _credits(recipe, before)}
        | {"vector_widths": (bench.network.picture.parts[0], bench.network.text.parts[0])},
    )


def _credits(recipe: Recipe, before: Bundle | None) -> tuple[Credit, ...]:
    known = read_toml(_CREDITS)
    credits = [*(before.manifest.credits if before else ()), *recipe.credits]
    for source in (source for stage in recipe.stages.values() for source in stage.sources):
        if source.table:
            own = {"data": source.name, "source": "the trainer's own table", "terms": "its owner's"}
            credits.append(Credit(**known.get(source.name, own)))
        if source.made:
            credits.append(Credit(**known["made"]))
    return tuple(dict.fromkeys(credits))
