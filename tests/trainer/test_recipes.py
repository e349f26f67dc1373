"""Every paper's recipe learns, and what it learned is what is served."""

import random
from functools import cache

import numpy as np
import pytest
import torch

from memesift_models.bundles.bundle import DEFAULT_BUNDLE, Bundle, ServingConfig
from memesift_models.bundles.manifest import Fusion
from memesift_models.media.decode import resize_square
from memesift_models.network.fusion import FusionLayer, Views
from memesift_models.serving.analysis import Subject, name_scores
from memesift_models.serving.explain import explain
from memesift_models.serving.opener import Opener
from memesift_trainer.data.own_data import on_own_table
from memesift_trainer.recipes.recipe import load_recipe, shipped_recipes
from memesift_trainer.training import loop
from memesift_trainer.training.blending import weigh
from memesift_trainer.training.train import train
from tests.pictures import encode
from tests.trainer.conftest import picture

PAPERS = [name for name in shipped_recipes() if not name.startswith(("default", "adapt"))]
SERVED = ("alfred", "dsc-multitask-ab", "medeep-cnn-lstm")


@pytest.fixture(autouse=True)
def separate_cache(tiny, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tiny / "cache"))


def small(name, tiny, labelled, **encoders):
    """The recipe on tiny encoders, with enough steps for so few examples."""
    recipe = on_own_table(load_recipe(name), labelled / "labels.csv")
    was = recipe.encoders
    kinds = {
        "timm/": "timm",
        "vit": "vit",
        "distilbert": "distilbert",
        "roberta": "roberta",
        "bert": "bert",
    }
    for side in ("picture", "text"):
        if found := [kind for part, kind in kinds.items() if part in getattr(was, side)]:
            encoders.setdefault(side, str(tiny / found[0]))
    stages = {
        key: stage.model_copy(
            update={
                "epochs": 20 if name == "distilbert-emotions" else 5,
                "batch": 8,
                "learning_rate": max(2e-3, stage.learning_rate),
                "picture_side": None,
            }
        )
        for key, stage in recipe.stages.items()
    }
    changes = {
        "encoders": was.model_copy(update={"picture_side": 64, **encoders}),
        "stages": stages,
    }
    return recipe.model_copy(update=changes | {"word_vectors": ""})


@pytest.fixture(scope="module")
def bundle_of(tiny, labelled, tmp_path_factory):
    """A function that trains a recipe the first time that it is asked for."""

    @cache
    def trained(name):
        out = tmp_path_factory.mktemp(name)
        return train(small(name, tiny, labelled), labelled, out, "cpu", "fp32").bundle

    return trained


@pytest.mark.parametrize("name", PAPERS)
def test_it_learns(name, bundle_of):
    manifest = bundle_of(name).manifest
    accuracies = [value for key, value in manifest.scores.items() if key.endswith("accuracy")]
    assert len(accuracies) == len(manifest.heads) and min(accuracies) >= 0.85


@pytest.mark.parametrize("name", SERVED)
def test_what_it_learned_is_served(name, bundle_of):
    bundle = bundle_of(name)
    analyzer = Opener("cpu", "int8", 1)(ServingConfig(bundle, alone=True))
    memes = [
        Subject([resize_square(picture(label, random.Random(9)), 64)], word)
        for label, word in enumerate(["carrot", "turnip"])
    ]
    heads = bundle.manifest.heads
    labels = [name_scores(heads, row)[0] for row in analyzer.analyze(memes).scores]
    assert tuple(each[heads[0].name]["label"] for each in labels) == heads[0].classes[:2]


@pytest.mark.parametrize("encoder", ["clip", "timm"])
def test_an_explanation_points_at_what_decides(encoder, tiny, labelled, tmp_path):
    recipe = small("medeep-fusion", tiny, labelled, picture=str(tiny / encoder))
    config = ServingConfig(train(recipe, labelled, tmp_path, "cpu", "fp32").bundle, alone=True)
    found = explain(
        config, encode(picture(1, random.Random(9))), "a big turnip here", "sentiment=neutral"
    )
    assert max(found.words, key=lambda word: word[1])[0] == "turnip"
    left, right = np.array_split(found.regions, 2, axis=1)
    assert left.sum() > right.sum() and found.png.startswith(b"\x89PNG")


def test_a_killed_run_resumes_and_ends_as_a_whole_one(
    tiny, labelled, tmp_path, monkeypatch, capsys
):
    recipe = small("medeep", tiny, labelled).model_copy(update={"seed": 5})
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        whole = train(recipe, labelled, tmp_path / "whole", "cpu", "fp32").bundle
    save = loop._save

    def save_and_die(file, step, *rest):
        if step == 20:
            save(file, step, *rest)
            raise KeyboardInterrupt

    with monkeypatch.context() as dying, pytest.raises(KeyboardInterrupt):
        dying.setattr(loop, "CHECKPOINT_SECONDS", -1)
        dying.setattr(loop, "_save", save_and_die)
        train(recipe, labelled, tmp_path / "resumed", "cpu", "fp32")
    resumed = train(recipe, labelled, tmp_path / "resumed", "cpu", "fp32").bundle
    assert "Resuming after step 20" in capsys.readouterr().out
    assert resumed.manifest.weights_sha256 == whole.manifest.weights_sha256


@pytest.fixture(params=["cross_attention", "co_attention"])
def attention(request):
    """Some tokens' states, and a function that fuses such states with one picture's patches."""
    torch.manual_seed(0)
    patches, tokens, vector = torch.randn(1, 4, 8), torch.randn(1, 3, 8), torch.zeros(1, 8)
    views = Views(vector, vector, patches, patches, tokens)
    layer = FusionLayer(Fusion(kind=request.param, width=8), "picture_and_words", views)
    return tokens, lambda states: layer(views._replace(tokens=states)).joint


def test_attention_is_more_than_a_mean(attention):
    tokens, fused = attention
    assert not torch.allclose(fused(tokens), fused(tokens.mean(1, True)), atol=0.01)


def test_attention_skips_padding(attention):
    tokens, fused = attention
    assert torch.allclose(fused(tokens), fused(torch.cat([tokens, 0 * tokens], 1)), atol=1e-5)


@pytest.mark.parametrize("blending", ["original", "paper"])
def test_blending_weighs_a_branch_that_overfits_less(blending):
    training = np.array([1, 0.6, 0.4])
    sound, overfit = np.array([1, 0.7, 0.6]), np.array([1, 0.7, 0.9])
    assert weigh(blending, training, sound) > 5 * weigh(blending, training, overfit)


def test_the_shipped_bundle_is_the_default_recipes():
    manifest, recipe = Bundle.open(DEFAULT_BUNDLE).manifest, load_recipe("default")
    assert manifest.heads == tuple(head.head() for head in recipe.heads)
    for part in ("encoders", "fusions", "thresholds", "known_failures"):
        assert getattr(manifest, part) == getattr(recipe, part)


def test_the_shipped_bundle_is_under_40_megabytes():
    assert sum(file.stat().st_size for file in DEFAULT_BUNDLE.iterdir()) < 40_000_000
