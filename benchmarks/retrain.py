"""Retraining on simulated platforms, whose decisions are a public set's labels.

It runs the gate too.
"""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.torch import load_file

from benchmarks import memes
from memesift_core.settings import load_settings
from memesift_models.bundles.bundle import DEFAULT_BUNDLE, Bundle
from memesift_models.network.network import Network
from memesift_trainer.data.examples import LabelledExample, read_examples
from memesift_trainer.data.labelled_vectors import UNKNOWN, LabelledVectors
from memesift_trainer.data.splits import copy_groups
from memesift_trainer.recipes.recipe import Made, Source
from memesift_trainer.retraining.evidence import regression_set
from memesift_trainer.retraining.gate import run_trials
from memesift_trainer.synthetic.sentences import group_named
from memesift_trainer.training.regression import encode_examples
from memesift_trainer.training.trainable_model import TrainableModel

# Each platform gets MET-Meme's memes. It removes, as `harm`, those with some emotion by that set's
# own labels, or else the memes of another set, which is all on one topic.
EMOTIONS = {"no romance": ["love"], "no sorrow": ["sorrow", "fear"]}
TOPICS = {"no election memes": "multioff", "no pandemic memes": "harm_c"}
COUNTS = (50, 200, 1_000)
FALSE_FLAGS = 0.1
# Reports and flags bring removable memes to moderators more often than they are posted.
REMOVED_SHARE = 0.4
RUNS = 20

BUNDLE = Bundle.open(DEFAULT_BUNDLE)
HEADS = {head.name: head for head in BUNDLE.manifest.heads}


def default_model() -> TrainableModel:
    model = TrainableModel(Network.trained(BUNDLE), "cpu", load_settings().precision)
    model.load(load_file(BUNDLE.weights))
    return model


def encoded(sources: list[Source], data: Path) -> tuple[list[LabelledExample], LabelledVectors]:
    examples = read_examples(sources, HEADS, data)
    return examples, encode_examples(default_model(), BUNDLE.manifest.heads, examples)


def decided(vectors: LabelledVectors, risk: str, removed: np.ndarray) -> LabelledVectors:
    labels = np.full(vectors.labels.shape, UNKNOWN)
    labels[np.ix_(~removed, [head.is_risk for head in vectors.heads])] = 0
    labels[removed, list(HEADS).index(risk)] = 1
    return replace(vectors, labels=labels)


def learned(decisions: LabelledVectors) -> dict[str, np.ndarray]:
    trials = run_trials(decisions, regression_set(BUNDLE), {})
    return {trial.head.name: trial.layer for trial in trials if trial.layer is not None}


def missed(unseen: LabelledVectors, removed: np.ndarray, layer: np.ndarray | None) -> float:
    scores = unseen.logits(HEADS["harm"], layer)[:, 0]
    return (scores[removed] <= np.quantile(scores[~removed], 1 - FALSE_FLAGS)).mean()


def draw(rows: np.ndarray, removed: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    some = rng.permutation(rows[removed[rows]])[: round(count * REMOVED_SHARE)]
    return rng.permutation([*some, *rng.permutation(rows[~removed[rows]])[: count - len(some)]])


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    memes.print_conditions(options)
    rng = np.random.default_rng(options.seed)
    sources = [
        Source(table=f"{name}/labels.csv", presume={"harm": "0"}, read_captions=True)
        for name in ("metmeme", *TOPICS.values())
    ]
    examples, everything = encoded(sources, options.data)
    _, firsts = np.unique(copy_groups([each.row for each in examples]), return_index=True)
    kinds = np.array([e.row.values.get("emotion_original", e.source.name) for e in examples])
    ordinary = ~np.isin(kinds, list(TOPICS.values()))
    for name, banned in (TOPICS | EMOTIONS).items():
        removed = np.isin(kinds, banned)
        distinct = firsts[(ordinary | removed)[firsts]]
        for count in COUNTS:
            results = []
            for _ in range(options.repeats):
                past, future = np.array_split(rng.permutation(distinct), 2)
                rows = draw(past, removed, count, rng)
                layer = learned(decided(everything[rows], "harm", removed[rows])).get("harm")
                misses = [
                    missed(everything[future], removed[future], each) for each in (None, layer)
                ]
                results.append((*misses, layer is not None))
            print(
                "{}, {} decisions: misses {:.0%} to {:.0%}; promoted {:.0%}".format(
                    name, count, *np.mean(results, 0)
                )
            )

    removed = kinds == "love"
    shuffled = (draw(distinct, removed, rng.choice(COUNTS[1:]), rng) for _ in range(RUNS))
    refused = sum(
        not learned(decided(everything[r], "harm", rng.permutation(removed[r]))) for r in shuffled
    )
    print(f"shuffled labels: {refused} of {RUNS} refused")

    mentions = Made(count=500, captions=("sentence",) * 2, kinds=("mention",))
    drawn, named = encoded(
        [Source(table="harm_c/labels.csv", made=mentions, labels={"harm": "harm"})], options.data
    )
    groups = np.array([group_named(each.row.text) for each in drawn])
    commonest = sorted(set(groups), key=lambda group: -(groups == group).sum())[: RUNS // 2]
    refused = 0
    for group, risk in [(group, risk) for group in commonest for risk in ("hate", "harm")]:
        rows = draw(np.arange(len(groups)), groups == group, 200, rng)
        refused += not learned(decided(named[rows], risk, groups[rows] == group))
    print(f"every mention of one group removed: {refused} of {RUNS} refused")

    rows = rng.choice(distinct, 10_000)
    start = time.perf_counter()
    learned(decided(everything[rows], "harm", removed[rows]))
    print(f"10,000 decisions, learning and gate alone: {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
