"""The default bundle's heads, out of fold with copies kept on one side.

It trains what is not cached.

`--alfred-head` also trains the emotion head as ALFRED's, on the same encoder pass.
"""

import re
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from benchmarks import memes
from memesift_core.settings import load_settings
from memesift_trainer.recipes.recipe import Recipe, load_recipe
from memesift_trainer.training.train import Predictions, train
from memesift_workers.domain.policy.default import DEFAULT_THRESHOLDS

POLITICS = re.compile(
    "trump|donald|biden|obama|clinton|hillary|bernie|sanders|pence|pelosi|boris|johnson|modi|jinping"
    "|putin|president|democrat|republican|fauci|cuomo",
    re.IGNORECASE,
)
MEMOTION = ("humour", "sarcasm", "offensive", "motivational")
# The served `sentiment` learns from tweets. This is what a head on Memotion's own labels scores.
TASK_A = """
heads.task_a = { reads = "picture_and_words", fusion = "linear", classes = ["negative", "neutral", "positive"] }
stages.task_a = { epochs = 8, batch = 256, learning_rate = 2e-3, penalty = 0.8, balance = "weights", folds = 5, sources = [{ table = "memotion/labels.csv", labels.task_a = "sentiment" }] }
"""  # noqa: E501


def predictions(recipe: Recipe, data: Path) -> dict[str, Predictions]:
    lean = recipe.model_copy(update={"template_source": None, "regression_sources": ()})
    with tempfile.TemporaryDirectory() as out:
        return train(lean, data, Path(out), "cpu", load_settings().precision).predictions


def macro_f1(labels: np.ndarray, given: np.ndarray) -> float:
    return f1_score(labels, given, average="macro")


def report_harm(harm: Predictions) -> None:
    sources = harm.by_source()
    scores, labels = sources["harm_c"]
    rows = [each.row for each in harm.examples if each.source.name == "harm_c"]
    plain = np.array([not POLITICS.search(f"{row.text} {row.values['text']}") for row in rows])
    print(f"Harm-C: AUROC {roc_auc_score(labels, scores[:, 1]):.3f}")
    print(f"  without politicians' names: {roc_auc_score(labels[plain], scores[plain, 1]):.3f}")
    print(
        f"MultiOFF: AUROC {roc_auc_score(sources['multioff'][1], sources['multioff'][0][:, 1]):.3f}"
    )
    shipped = DEFAULT_THRESHOLDS["harm"]
    ordinary = sources["metmeme"][0][sources["metmeme"][1] == 0, 1]
    for threshold in sorted({0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, shipped}):
        harmless, harmful = ((scores[labels == n, 1] > threshold).mean() for n in (0, 1))
        print(
            f"harm above {threshold}: Harm-C harmful {harmful:.1%}, harmless {harmless:.1%}; "
            f"inoffensive MET-Meme {(ordinary > threshold).mean():.1%}"
        )


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("--alfred-head", action="store_true")
    parser.add_argument("--set", nargs="*", default=[])
    options = parser.parse_args()
    memes.print_conditions(options)
    if options.alfred_head:
        found = predictions(load_recipe("default-alfred-head", options.set), options.data)
    else:
        found = predictions(load_recipe("default", [TASK_A, *options.set]), options.data)
    given = {
        name: (labels, scores.argmax(1))
        for name, predicted in found.items()
        for scores, labels in predicted.by_source().values()
    }
    print(f"MET-Meme emotion: macro-F1 {macro_f1(*given['emotion']):.3f}")
    if not options.alfred_head:
        report_harm(found["harm"])
        b = np.mean([macro_f1(given[name][0] > 0, given[name][1] > 0) for name in MEMOTION])
        c = np.mean([macro_f1(*given[name]) for name in MEMOTION])
        print(f"Memotion A / B / C: macro-F1 {macro_f1(*given['task_a']):.3f} / {b:.3f} / {c:.3f}")


if __name__ == "__main__":
    main()
