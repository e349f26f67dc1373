import csv
import random

import numpy as np
import pytest

from memesift import samples
from memesift_models.bundle import DEFAULT_BUNDLE, Bundle
from memesift_models.errors import UserError
from memesift_trainer import probe
from memesift_trainer.examples import read_examples
from memesift_trainer.recipe import HeadRecipe, load_recipe
from tests.harness import run, scan
from tests.pictures import meme

DEFAULT = load_recipe("default")
RECIPE = f"""
thresholds = {{ copy_group = 0.9, family = 0.8 }}
tuning = {{ epochs = 4, batch = 8, learning_rate = 3e-4 }}

[encoders]
picture = "{DEFAULT.encoders.picture}"
picture_side = {DEFAULT.encoders.picture_side}
text = "{DEFAULT.encoders.text}"
text_window = 32

[[heads]]
name = "abuse"
reads = "words"
sources = [{{ table = "words.csv" }}]

[[heads]]
name = "scene"
reads = "picture_and_words"
classes = ["cat", "robot"]
sources = [{{ table = "pictures.csv" }}]
"""


def write(file, header, rows):
    with file.open("w", newline="") as output:
        csv.writer(output).writerows([header, *rows])


def test_a_trained_bundle_learns_a_made_up_rule_and_serves_it(tmp_path):
    chance = random.Random(0)
    fillers = ["today", "we", "saw", "one", "more", "blue", "old", "near", "home", "again"]
    rows = [
        (" ".join([*chance.sample(fillers, 3), word]), label, "train" if n < 40 else "test")
        for n in range(50)
        for word, label in (("turnip", 1), ("carrot", 0))
    ]
    write(tmp_path / "words.csv", ["text", "label", "split"], rows)
    rows = []
    for n in range(32):
        scene, name = (samples.cat, samples.robot)[n % 2], f"{n}.png"
        corner = chance.randrange(150), chance.randrange(150)
        picture = (
            samples.meme(scene, "").crop((*corner, 420, 420)).rotate(n * 11, fillcolor=n * 99991)
        )
        picture.save(tmp_path / name)
        rows.append((name, " ".join(chance.sample(fillers, 4)), scene.__name__))
    write(tmp_path / "pictures.csv", ["image", "text", "label"], rows)
    (tmp_path / "ours.toml").write_text(RECIPE)

    home, out = tmp_path / "home", tmp_path / "bundle"
    result = run(home, "train", tmp_path / "ours.toml", "--data", tmp_path, "--out", out)
    assert result.returncode == 0, result.stderr
    manifest = Bundle.open(out).manifest
    assert manifest.scores["abuse/words/auroc"] > 0.95

    (tmp_path / "a.png").write_bytes(meme("WE SAW ONE TURNIP", scene=samples.cat))
    (tmp_path / "b.png").write_bytes(meme("WE SAW ONE CARROT", scene=samples.robot))
    a, b = scan(home, tmp_path / "a.png", tmp_path / "b.png", bundle=out).values()
    assert a["model_version"] == manifest.version
    assert a["risk"]["abuse"] > 0.7 > 0.3 > b["risk"]["abuse"]
    assert [each["labels"]["scene"]["label"] for each in (a, b)] == ["cat", "robot"]


def test_the_shipped_bundle_is_the_default_recipes():
    manifest = Bundle.open(DEFAULT_BUNDLE).manifest
    assert manifest.heads == tuple(head.head() for head in DEFAULT.heads)
    assert (manifest.encoders, manifest.thresholds) == (DEFAULT.encoders, DEFAULT.thresholds)
    assert sum(file.stat().st_size for file in DEFAULT_BUNDLE.iterdir()) < 40_000_000


def test_copies_cannot_leak_a_label_across_folds():
    chance = np.random.default_rng(0)
    vectors = chance.normal(size=(100, 300)).repeat(3, 0)
    labels = chance.integers(2, size=100).repeat(3)
    head = HeadRecipe(name="risk", reads="words", sources=[{"table": "none"}])

    def auroc(groups):
        return probe.score(head, probe.out_of_fold(head, vectors, labels, groups, 0), labels)[1]

    assert auroc(np.arange(300)) > 0.9
    assert auroc(probe.copy_groups(vectors, [""] * 300)) < 0.7


def test_a_bad_label_is_named_with_its_line(tmp_path):
    write(tmp_path / "words.csv", ["text", "label"], [("a", "1"), ("", ""), ("b", "maybe")])
    head = HeadRecipe(name="risk", reads="words", sources=[{"table": "words.csv"}])
    with pytest.raises(UserError, match=r"words\.csv, line 4: the label 'maybe'"):
        read_examples(head, tmp_path)
