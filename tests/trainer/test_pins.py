"""A bundle is served only on the base encoders that it learned on."""

import json
import shutil

import pytest
import transformers
from safetensors.torch import load_file, save_file

from memesift_core.errors import UserError
from memesift_models.bundles import pins
from memesift_models.bundles.bundle import DEFAULT_BUNDLE, MANIFEST_FILE, Bundle, write_bundle
from memesift_models.bundles.manifest import Encoders
from memesift_models.network.network import Network
from memesift_models.network.pretrained import current_pin
from memesift_models.network.text import text_tower
from memesift_trainer.recipes.recipe import load_recipe
from memesift_trainer.training.start import pin_encoders

SHIPPED = Bundle.open(DEFAULT_BUNDLE)


def pinned(picture, text):
    encoders = Encoders(picture=str(picture), picture_side=64, text=str(text), text_window=16)
    recipe = load_recipe("default").model_copy(update={"encoders": encoders, "heads": ()})
    return pin_encoders(recipe)


@pytest.mark.parametrize(
    ("picture", "changed"), [("vit", "vit"), ("clip", "clip"), ("timm", "timm"), ("vit", "bert")]
)
def test_other_weights_are_refused(tiny, tmp_path, picture, changed):
    folders = [shutil.copytree(tiny / name, tmp_path / name) for name in (picture, "bert")]
    recipe = pinned(*folders)
    Network(recipe)
    file = tmp_path / changed / "model.safetensors"
    save_file({name: value + 1 for name, value in load_file(file).items()}, file)
    with pytest.raises(UserError, match=f"{changed} has other weights"):
        Network(recipe)
    same_space = pinned(*folders).encoders.fingerprint == recipe.encoders.fingerprint
    assert same_space == (changed == "bert")


def test_every_shard_counts(tiny, tmp_path):
    transformers.AutoModel.from_pretrained(tiny / "bert").save_pretrained(
        tmp_path, max_shard_size="50KB"
    )
    before, (_, *_, last) = current_pin(str(tmp_path)), sorted(tmp_path.glob("*.safetensors"))
    last.write_bytes(last.read_bytes()[:-1] + b"!")
    assert current_pin(str(tmp_path)) != before


def test_a_bundle_without_pins_keeps_its_version_and_fingerprint(tmp_path):
    manifest = SHIPPED.manifest
    written = json.loads((DEFAULT_BUNDLE / MANIFEST_FILE).read_bytes())
    assert json.loads(manifest.model_dump_json()) == written
    assert write_bundle(tmp_path, SHIPPED.contents(), dict(manifest)).manifest == manifest
    assert manifest.encoders.fingerprint == "google/siglip2-base-patch16-224@176:pooled"


def test_a_new_bundle_on_the_default_encoders_shares_their_fingerprint():
    encoders = pin_encoders(load_recipe("adapt")).encoders
    assert encoders.picture_pin.revision and encoders.text_pin.revision
    assert encoders.fingerprint == SHIPPED.manifest.encoders.fingerprint


def test_a_bundle_without_pins_is_held_to_the_default_ones(monkeypatch):
    encoders = SHIPPED.manifest.encoders
    pin = pins.DEFAULT_PINS[encoders.text]
    assert current_pin(encoders.text, pin.revision) == pin
    monkeypatch.setitem(
        pins.DEFAULT_PINS, encoders.text, pin.model_copy(update={"sha256": "0" * 64})
    )
    with pytest.raises(UserError, match="other weights"):
        text_tower(encoders)
