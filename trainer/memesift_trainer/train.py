"""Train a recipe into a bundle."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save, save_file

from memesift_models.bundle import MANIFEST_FILE, WEIGHTS_FILE, Bundle
from memesift_models.cache import cached
from memesift_models.errors import UserError
from memesift_models.manifest import Manifest
from memesift_models.network import TextTower
from memesift_models.runtimes.hardware import Precision
from memesift_models.tokens import Windows
from memesift_trainer import probe
from memesift_trainer.examples import Example, read_examples
from memesift_trainer.picture_features import picture_vectors
from memesift_trainer.recipe import HeadRecipe, Recipe
from memesift_trainer.tune_text import text_vectors, tune_text

_LEAST_EXAMPLES = 10


def train(recipe: Recipe, data: Path, out: Path, device: str, precision: Precision) -> Bundle:
    """The long stages are cached. Scores come only from examples that a head never saw."""
    examples = {head: _checked(head, read_examples(head, data)) for head in recipe.heads}
    on_words = {head: own for head, own in examples.items() if head.reads == "words"}
    on_both = {head: own for head, own in examples.items() if head.reads != "words"}
    out.mkdir(parents=True, exist_ok=True)

    files = sorted({each.image for own in on_both.values() for each in own if each.image})
    pictures = picture_vectors(files, recipe.encoders, device, precision)

    weights = _tuned_weights(recipe, on_words, device) if on_words else {}
    tower = TextTower(recipe.encoders).to(device).eval()
    tower.load_state_dict({k.removeprefix("text."): v for k, v in weights.items()}, strict=False)
    held_out = {head: [each for each in own if each.held_out] for head, own in on_words.items()}
    texts = sorted({each.text for own in (held_out | on_both).values() for each in own})
    words = dict(zip(texts, text_vectors(tower, Windows(recipe.encoders), texts), strict=True))

    scores: dict[str, float] = {}
    for head, own in held_out.items():
        weight, bias = (weights[name].float().numpy() for name in _weight_names(head))
        logits = np.array([weight @ words[each.text] + bias for each in own])
        scores |= _scores(head, own, logits)
    for head, own in on_both.items():
        seen = np.stack([pictures[each.image] for each in own if each.image])
        both = np.hstack([seen, np.stack([words[each.text] for each in own])])
        labels = np.array([each.label for each in own])
        groups = probe.copy_groups(seen, [each.text for each in own])
        if probe.can_fold(labels, groups):
            scores |= _scores(head, own, probe.out_of_fold(head, both, labels, groups, recipe.seed))
        else:
            print(f"`{head.name}` is not scored: too few of its memes differ from each other.")
        for name, values in zip(_weight_names(head), probe.fit(head, both, labels), strict=True):
            weights[name] = torch.tensor(values, dtype=torch.float32).contiguous()
    return _write(recipe, weights, scores, out)


def _checked(head: HeadRecipe, examples: list[Example]) -> list[Example]:
    counts = Counter(each.label for each in examples if head.reads != "words" or not each.held_out)
    for index, name in enumerate(head.classes or ("0", "1")):
        if counts[index] < _LEAST_EXAMPLES:
            raise UserError(
                f"`{head.name}` has {counts[index]} training examples labelled {name}, "
                f"and needs {_LEAST_EXAMPLES}."
            )
    return examples


def _tuned_weights(
    recipe: Recipe, examples: Mapping[HeadRecipe, list[Example]], device: str
) -> dict[str, torch.Tensor]:
    encoder = (recipe.encoders.text, recipe.encoders.text_window)
    key = hashlib.sha256(repr((recipe.seed, recipe.tuning, encoder, examples)).encode())
    folder = cached(
        f"tuned/{key.hexdigest()[:24]}",
        lambda folder: save_file(tune_text(recipe, examples, device), folder / WEIGHTS_FILE),
    )
    return load_file(folder / WEIGHTS_FILE)


def _weight_names(head: HeadRecipe) -> tuple[str, str]:
    return f"heads.layers.{head.name}.weight", f"heads.layers.{head.name}.bias"


def _scores(head: HeadRecipe, examples: Sequence[Example], logits: np.ndarray) -> dict[str, float]:
    sources = np.array([each.source for each in examples])
    labels = np.array([each.label for each in examples])
    scores = {}
    for source in np.unique(sources):
        rows = sources == source
        if len(set(labels[rows])) > 1:
            measure, value = probe.score(head, logits[rows], labels[rows])
            scores[f"{head.name}/{source}/{measure}"] = value
    return scores


def _write(
    recipe: Recipe, weights: dict[str, torch.Tensor], scores: dict[str, float], out: Path
) -> Bundle:
    content = save(weights)
    version = hashlib.sha256(content + recipe.model_dump_json().encode()).hexdigest()[:12]
    manifest = Manifest(
        version=f"{recipe.name}-{version}",
        recipe=recipe.name,
        encoders=recipe.encoders,
        heads=tuple(head.head() for head in recipe.heads),
        thresholds=recipe.thresholds,
        scores=scores,
        credits=recipe.credits,
        weights_sha256=hashlib.sha256(content).hexdigest(),
    )
    (out / WEIGHTS_FILE).write_bytes(content)
    (out / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return Bundle.open(out)
