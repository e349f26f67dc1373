"""Users' own labels, and the commands that take them."""

import json

import numpy as np
import pytest
from scipy import special

from memesift import samples
from memesift_core.errors import UserError
from memesift_models.bundles.bundle import Bundle
from memesift_models.bundles.manifest import Head
from memesift_trainer.data.examples import read_examples
from memesift_trainer.data.rows import Row
from memesift_trainer.data.splits import copy_groups
from memesift_trainer.evaluation.scores import calibration_error
from memesift_trainer.recipes.recipe import Source, load_recipe
from memesift_trainer.training.calibrate import calibrate
from tests.harness import run, scan, succeed
from tests.pictures import meme, scenery
from tests.trainer.conftest import WORDS, write

RISK = Head(name="risk", reads="words")


def read(tmp_path, content, name="labels.csv"):
    (tmp_path / name).write_bytes(content.encode())
    examples = read_examples(
        [Source(table=name, labels={"risk": "risk"})], {"risk": RISK}, tmp_path
    )
    return [(each.row.text, each.labels["risk"]) for each in examples]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('text,risk\n"a, b",1\nc,0\n', "labels.csv"),
        ("\ufeffOur labels;\r\n\r\nCaption; Risk \r\na, b;1,0\r\n;\r\nc;FALSE\r\n", "labels.csv"),
        ("risk\ttext\nyes\ta, b\n0.0\tc\n\tnot yet labelled", "labels.tsv"),
        ('{"Text": "a, b", "risk": true}\n\n{"text": "c", "risk": 0}', "labels.jsonl"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content, name):
    assert read(tmp_path, content, name) == [("a, b", 1), ("c", 0)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('text,risk\n"two\nlines",1\n,\nb,maybe', r"labels\.csv, line 5: .*'maybe'"),
        ("text,risk\na, b,1", "line 2: it has more cells"),
        ("text,risk\na,-1", "line 2: .*'-1'"),
        ("words,risk\na,1", "no header row"),
    ],
)
def test_a_bad_row_is_named_with_its_line(tmp_path, content, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("stages.memes.epoch = 1", "stages.memes.epoch"),
        ("stages.memes.tunes = []", "starts from nothing"),
        ('heads.more = { reads = "words" }', "no stage trains the head `more`"),
    ],
)
def test_a_recipe_that_would_serve_untrained_weights_is_refused(change, cause):
    with pytest.raises(UserError, match=cause):
        load_recipe("medeep", [change])


def test_copies_stay_on_one_side(tmp_path):
    pictures = [scenery(1), scenery(1).resize((300, 300)), scenery(2), scenery(3), scenery(4)]
    said = "one does not simply walk into the kitchen at night"
    texts = ["a", "b", said, f"{said.upper()} imgflip", "something else"]
    for number, each in enumerate(pictures):
        each.save(tmp_path / f"{number}.jpg")
    rows = [Row("", text, tmp_path / f"{number}.jpg") for number, text in enumerate(texts)]
    assert copy_groups(rows).tolist() == [0, 0, 1, 1, 2]


def test_calibration_corrects_overconfidence():
    rng = np.random.default_rng(0)
    odds = rng.normal(-1, 1.5, 4000)
    labels = (rng.random(4000) < special.expit(odds)).astype(int)
    logits = np.column_stack([0 * odds, 4 * odds + 2])
    calibrated = calibrate(logits[:2000], labels[:2000], balanced=False)(logits[2000:])
    assert calibration_error(RISK, calibrated, labels[2000:]) < 0.03
    assert calibration_error(RISK, special.softmax(logits, 1), labels) > 0.1


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    """A home whose bundle `adapt` has learned that turnips are harmful, and the data for that."""
    data, home = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("adapted") / "home"
    rows = []
    for number in range(30):
        banned = number % 2
        caption = f"{WORDS[number]} {('CARROTS', 'TURNIPS')[banned]}".upper()
        scenery(number, caption).save(data / f"{number}.jpg")
        rows.append((f"{number}.jpg", banned))
    write(data / "ours.csv", ["File", "Harm"], rows)
    succeed(home, "train", "--data", data)
    return home, data


def test_a_users_labels_adapt_the_default_bundle(adapted):
    home, _ = adapted
    scores = Bundle.open(home / "bundles/adapt").manifest.scores
    assert scores["harm/ours/auroc"] > 0.9 and "hate/dynahate/auroc" in scores


def test_evaluate_scores_a_bundle_and_writes_a_report(adapted, tmp_path):
    (home, data), report = adapted, tmp_path / "report.html"
    printed = succeed(home, "evaluate", "adapt", "--data", data, "--out", report)
    assert "harm, 30 examples: auroc" in printed and "data:image/png" in report.read_text()


def test_the_card_of_an_adapted_bundle_names_the_users_table(adapted):
    home, _ = adapted
    assert "ours" in succeed(home, "models", "show", "adapt")


def test_an_adapted_bundle_is_served_with_its_other_heads_unchanged(adapted, tmp_path, database):
    home, _ = adapted
    manifest = Bundle.open(home / "bundles/adapt").manifest
    (tmp_path / "new.png").write_bytes(meme("MORE TURNIPS"))
    [before] = scan(home, tmp_path / "new.png", database_url=database).values()
    succeed(home, "models", "use", "adapt", database_url=database)
    [verdict] = scan(home, tmp_path / "new.png", database_url=database).values()
    assert verdict["model_version"] == manifest.version
    assert verdict["risk"]["hate"] == pytest.approx(before["risk"]["hate"], abs=0.02)


def test_a_bundle_without_risks_serves_beside_the_default_on_the_stream(
    stack, tiny, labelled, tmp_path
):
    encoders = {"picture": str(tiny / "vit"), "text": str(tiny / "bert"), "picture_side": 192}
    changes = [f"encoders.{name} = {json.dumps(value)}" for name, value in encoders.items()]
    changes += ["stages.memes.batch = 8", "stages.memes.learning_rate = 2e-3"]
    settings = [part for change in changes for part in ("--set", change)]
    succeed(stack.home, "train", "alfred", "--data", labelled, "--out", tmp_path, *settings)
    before = stack.post("before alfred", picture := meme("TURNIP", scene=samples.robot))
    version = Bundle.open(tmp_path).manifest.version
    succeed(stack.home, "models", "use", tmp_path)
    try:
        after = stack.until_judged_by(f"{before['model_version']}+{version}", picture)
        assert version in succeed(stack.home, "models", "list")
    finally:
        succeed(stack.home, "models", "rollback")
        stack.until_judged_by(before["model_version"], picture)
    assert after["labels"]["emotion"]["label"] in ("anger", "disgust")
    assert after["risk"] == pytest.approx(before["risk"], abs=0.03)
    assert after["copy_group"] == before["copy_group"]
    assert "nothing to roll back" in run(stack.home, "models", "rollback").stderr
