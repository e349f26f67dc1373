"""Load what a network starts from: encoders or their stand-ins, word vectors, another bundle."""

from pathlib import Path

import numpy as np
import torch
import transformers
from safetensors.torch import load_file
from sklearn.decomposition import PCA

from memesift_core.errors import UserError
from memesift_models.bundles.bundle import DEFAULT_BUNDLE, Bundle
from memesift_models.bundles.pins import pin_of
from memesift_models.network.pretrained import current_pin, model_type, pretrained
from memesift_models.text.tokens import Windows
from memesift_trainer.recipes.recipe import Recipe
from memesift_trainer.training.trainable_model import TrainableModel

_SPREAD = 0.4
_PINS = {"picture_pin", "text_pin"}


def apply_stand_ins(recipe: Recipe, data: Path) -> Recipe:
    """Replace the weights that cannot be had. The bundle's card will say so."""
    notes = []

    def available(name: str) -> str:
        if name not in recipe.stand_ins or (data / name).is_file():
            return name
        try:
            if not name.endswith(".txt"):
                model_type(name)
                return name
        except UserError:
            pass
        notes.append(f"{name} could not be had, so {recipe.stand_ins[name]} stands in for it.")
        print(notes[-1])
        return recipe.stand_ins[name]

    encoders = recipe.encoders.model_copy(update={"picture": available(recipe.encoders.picture)})
    changes = {"encoders": encoders, "word_vectors": available(recipe.word_vectors)}
    return recipe.model_copy(update=changes | {"known_failures": (*recipe.known_failures, *notes)})


def pin_encoders(recipe: Recipe) -> Recipe:
    """Pin the pretrained encoders, so that the bundle records the weights that it learned on.

    A starting bundle's pins come first, then the recipe's, the default ones, and today's weights.
    """
    encoders, start = recipe.encoders, starting_bundle(recipe)
    inherited = start.manifest.encoders if start else encoders
    pins = {}
    if encoders.picture_is_pretrained:
        stated = inherited.picture_pin or encoders.picture_pin
        pins["picture_pin"] = pin_of(encoders.picture, stated) or current_pin(encoders.picture)
    if encoders.text_reader == "transformer":
        stated = inherited.text_pin or encoders.text_pin
        pins["text_pin"] = pin_of(encoders.text, stated) or current_pin(encoders.text)
    return recipe.model_copy(update={"encoders": encoders.model_copy(update=pins)})


def starting_bundle(recipe: Recipe) -> Bundle | None:
    """Open the bundle that the recipe starts from, if it names one."""
    if not recipe.start_from:
        return None
    bundle = Bundle.open(
        DEFAULT_BUNDLE if recipe.start_from == "default" else Path(recipe.start_from)
    )
    if bundle.manifest.encoders.model_dump(exclude=_PINS) != recipe.encoders.model_dump(
        exclude=_PINS
    ):
        raise UserError(f"{bundle.folder} has other encoders than the recipe that starts from it.")
    return bundle


def load_start(model: TrainableModel, recipe: Recipe, data: Path) -> None:
    """Load the starting bundle's weights, or else the recipe's word vectors, into `model`."""
    if bundle := starting_bundle(recipe):
        shapes = {name: value.shape for name, value in model.network.state_dict().items()}
        model.load({k: v for k, v in load_file(bundle.weights).items() if shapes.get(k) == v.shape})
    elif recipe.word_vectors and recipe.encoders.text_reader != "transformer":
        table = model.network.get_parameter("text.words.weight").detach().cpu().clone()
        vocabulary = Windows(recipe.encoders).vocabulary()
        for word, vector in _word_vectors(recipe, data, table.shape[1]).items():
            if word in vocabulary:
                table[vocabulary[word]] = torch.from_numpy(vector)
        model.load({"text.words.weight": table})


def _word_vectors(recipe: Recipe, data: Path, width: int) -> dict[str, np.ndarray]:
    name = recipe.word_vectors
    if (data / name).is_file():
        with (data / name).open(encoding="utf-8") as file:
            rows = (line.rstrip().split(" ") for line in file)
            vectors = {
                row[0]: np.array(row[1:], np.float32) for row in rows if len(row) == width + 1
            }
        if not vectors:
            raise UserError(f"{data / name} holds no words with {width} numbers each.")
        return vectors
    table = pretrained(transformers.AutoModel, name).get_input_embeddings().weight.detach().numpy()
    table = PCA(width, random_state=0).fit_transform(table)
    words = Windows(
        recipe.encoders.model_copy(update={"text": name, "text_pin": None})
    ).vocabulary()
    scaled = table * (_SPREAD / table.std())
    return {word: scaled[index] for word, index in words.items()}
