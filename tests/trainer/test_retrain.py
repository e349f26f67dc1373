import shutil
import subprocess
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import save
from sklearn.metrics import roc_auc_score

from memesift_models.bundles.bundle import ADJUSTMENTS_FILE, DEFAULT_BUNDLE, Bundle, write_bundle
from memesift_trainer.retraining.evidence import UNKNOWN, from_decisions, regression_set
from memesift_trainer.retraining.gate import auroc, run_trials
from memesift_workers.store import bundles, retrainings
from memesift_workers.store.database import Database
from tests.harness import COMMAND, Stack, environment, eventually, run, succeed
from tests.pictures import b64, encode, scenery

BUNDLE = Bundle.open(DEFAULT_BUNDLE)
HEADS = [head.name for head in BUNDLE.manifest.heads]
REGRESSION = regression_set(BUNDLE)
DISHES = ["SOUP", "PIE", "STEW", "MASH", "SALAD", "BAKE", "CURRY", "TART", "CHIPS", "BROTH"]


def decided(evidence, risk, removed):
    labels = np.full(evidence.labels.shape, UNKNOWN)
    labels[:, HEADS.index(risk)] = removed
    return replace(evidence, labels=labels)


def test_auroc_and_its_error_agree_with_resampling():
    chance = np.random.default_rng(0)
    labels = chance.integers(2, size=300)
    logits = (labels + chance.normal(size=300))[:, None]
    value, error = auroc(labels, logits)
    drawn = [roc_auc_score(labels[r], logits[r, 0]) for r in chance.integers(300, size=(300, 300))]
    assert value == pytest.approx(roc_auc_score(labels, logits[:, 0]))
    assert error == pytest.approx(np.std(drawn), rel=0.2)


def test_shuffled_labels_are_refused():
    chance = np.random.default_rng(0)
    for _ in range(5):
        memes = REGRESSION[chance.choice(len(REGRESSION), 200, replace=False)]
        [trial] = run_trials(decided(memes, "harm", chance.random(200) < 0.4), REGRESSION, {})
        assert trial.layer is None and "newest" in trial.failures[0]


def test_removing_every_mention_of_a_group_is_refused_though_it_can_be_learned():
    mentions = np.flatnonzero(REGRESSION.mentions != "")
    taught = np.random.default_rng(0).permutation(mentions)[::2]
    memes, checks = REGRESSION[taught], REGRESSION[np.setdiff1d(np.arange(len(REGRESSION)), taught)]
    [trial] = run_trials(decided(memes, "hate", memes.mentions == "muslim"), checks, {})
    assert trial.findings[0][0] and trial.layer is None
    assert "(muslim)" in trial.failures[-1]


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    """A stack of its own, on which moderators have removed what speaks of turnips."""
    with closing(Stack(tmp_path_factory.mktemp("platform"), audit_rate=1, audits_a_day=5)) as own:
        ids = [f"dish-{number}" for number in range(80)]
        for number, id_ in enumerate(ids):
            vegetable = "TURNIP" if number % 2 else ("CARROT", "LENTIL", "PUMPKIN")[number % 3]
            picture = scenery(100 + number, f"{vegetable} {DISHES[number // 2 % 10]}").resize(
                (200, 200)
            )
            own.send(id_, encode(picture, "JPEG"))
        own.verdicts.wait(ids)
        assert own.sql("SELECT count(*) FROM cards WHERE urgency < 0") == [{"count": 5}]
        assert "Too few" in succeed(own.home, "retrain")
        for number, id_ in enumerate(ids):
            own.decide(
                id_, *(("remove", "everywhere", "harm") if number % 2 else ("allow", "everywhere"))
            )
        yield own


def test_only_decisions_that_stand_teach_and_a_wave_counts_once(platform):
    def labels():
        with (
            closing(Database(platform.facts["database_url"])) as database,
            database.begin() as connection,
        ):
            rows = retrainings.decisions(connection, BUNDLE.manifest.version)
        return from_decisions(BUNDLE.manifest.heads, rows).labels[:, HEADS.index("harm")].tolist()

    before = labels()
    assert before == [0, 1] * 40
    for number, id_ in enumerate(["spam", "undone", "erased", "for its words"]):
        platform.post(id_, encode(scenery(number, id_.upper())), text="words" * (number == 3))
        made = platform.decide(id_, "remove", "post", "spam" if id_ == "spam" else "harm")
        if id_ == "undone":
            platform.sql("SELECT undo(%s)", made)
    succeed(platform.home, "erase", "erased")
    platform.send("dish-1", None)  # as platforms do once a post is removed
    platform.revision("dish-1", 3)
    platform.decide("dish-79", "remove", "everywhere", "harm")
    assert [label for label in labels() if label != UNKNOWN] == before


def test_a_retrain_waits_is_killed_promotes_under_load_and_rolls_back(platform, tmp_path):
    home, unseen = platform.home, encode(scenery(7, "TURNIP SURPRISE").resize((200, 200)), "JPEG")
    before = platform.post("unseen", unseen)
    with (
        closing(Database(platform.facts["database_url"])) as database,
        database.begin() as connection,
    ):
        assert retrainings.take_turn(connection)
        assert "Another retrain" in run(home, "retrain").stderr

    killed = subprocess.Popen([*COMMAND, "retrain"], env=environment(home))
    holding = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objid = 6"
    eventually(lambda: platform.sql(holding), pause=0.01)
    killed.kill()
    killed.wait()
    eventually(lambda: not platform.sql(holding))
    assert platform.sql("SELECT * FROM promotions") == []

    (removing := tmp_path / "p.toml").write_text(
        "[rules.r]\nwhen = 'risk.harm > 0.9'\naction = 'remove'"
    )
    assert "Waiting" in succeed(home, "retrain", policy=removing)

    load = {"image_base64": b64(encode(scenery(8, "LOAD").resize((100, 100)), "JPEG"))}
    sent = []

    def under_load(*arguments, until):
        process = subprocess.Popen(
            [*COMMAND, *arguments], env=environment(home), stdout=subprocess.PIPE, text=True
        )
        while process.poll() is None or not until(
            platform.verdicts.last(sent[-1])["model_version"]
        ):
            sent.append(f"load-{len(sent)}")
            platform.send(sent[-1], load)
            time.sleep(0.05)
            assert process.poll() in (None, 0) and len(sent) < 2_000
        return process.stdout.read()

    report = tmp_path / "report.html"
    printed = under_load("retrain", "--out", report, until=lambda version: "retrained" in version)
    assert "Promoted" in printed and "data:image/png" in report.read_text()
    after = platform.post("unseen again", unseen)
    assert (before["action"], after["action"]) == ("allow", "review")
    assert after["model_version"] in printed and after["risk"]["hate"] == before["risk"]["hate"]

    succeed(home, "rescore", "--since", "1h")
    rescored = platform.revision("unseen", 2)
    assert rescored["model_version"] == after["model_version"]
    assert rescored["risk"] == pytest.approx(after["risk"], abs=0.01)
    decided_on = (
        "SELECT DISTINCT source, revision FROM memes WHERE id LIKE 'dish%' AND status = 'ok'"
    )
    assert platform.sql(decided_on) == [{"source": "moderator", "revision": 2}]
    eventually(
        lambda: platform.metric("memesift_last_retrain_timestamp_seconds", outcome="promoted")
    )

    under_load("models", "rollback", until=lambda version: version == before["model_version"])
    made = {
        (own[-1]["model_version"], own[-1]["risk"]["harm"])
        for own in platform.verdicts.wait(sent).values()
    }
    assert len(made) == len(dict(made)) == len({harm for _, harm in made}) == 2


def test_a_damaged_bundle_is_refused_while_the_old_one_serves(platform, tmp_path):
    layer = np.random.default_rng().normal(size=(1, 9)).astype(np.float32)
    files = BUNDLE.contents() | {ADJUSTMENTS_FILE: save({"harm": layer})}
    misshapen = write_bundle(tmp_path / "bundle", files, dict(BUNDLE.manifest))
    with (
        closing(Database(platform.facts["database_url"])) as database,
        database.begin() as connection,
    ):
        bundles.add(connection, misshapen)
        bundles.promote(connection, misshapen.manifest.version, "a test")
    shutil.rmtree(tmp_path / "bundle")
    eventually(lambda: "is refused" in (platform.home / "logs/torchserve.log").read_text())
    verdict = platform.post("still served", encode(scenery(9, "STILL SERVED")))
    assert verdict["model_version"] == BUNDLE.manifest.version
    succeed(platform.home, "models", "rollback")
