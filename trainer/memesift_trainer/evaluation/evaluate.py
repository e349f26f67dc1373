"""Score what is served on a table of labelled examples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.progress import track
from sklearn.metrics import ConfusionMatrixDisplay, confusion_matrix

from memesift_core.errors import UserError
from memesift_models.bundles.adjustments import columns
from memesift_models.bundles.manifest import Head
from memesift_models.media.decode import resize_square
from memesift_models.serving.analysis import Analyzer, Subject
from memesift_trainer.data import splits
from memesift_trainer.data.examples import LabelledExample, read_examples
from memesift_trainer.data.own_data import label_columns, own_table
from memesift_trainer.evaluation.plots import as_data_url, new_figure, render
from memesift_trainer.evaluation.scores import calibration_error, measure, reliability
from memesift_trainer.recipes.recipe import Source

COLUMNS = ("class", "examples", "precision", "recall", "F1")

_RESAMPLES = 200
_BATCH_SIZE = 32


@dataclass(frozen=True)
class Evaluation:
    """One head's results on a table."""

    head: Head
    count: int
    summary: str
    classes: list[tuple[str, ...]]
    """A row of `COLUMNS` for each class. A risk counts as predicted when it is above 0.5."""
    confusion: np.ndarray
    plot: str


def evaluate(
    analyzer: Analyzer, data: Path, named: dict[str, str], held_out: bool
) -> list[Evaluation]:
    """Evaluate each head that the table in `data` has labels for.

    `named` gives the columns that are not named after their heads. With `held_out`, only the
    held-out rows count. Raises `UserError` for a table that cannot be used.
    """
    if (table := own_table(data)) is None:
        raise UserError(f"{data} holds no CSV or JSONL table. Name one, or its folder, in --data.")
    heads = {head.name: head for head in analyzer.describe().heads}
    if unknown := named.keys() - heads.keys():
        raise UserError(f"There is no head `{min(unknown)}`. There are {', '.join(heads)}.")
    labels = named or label_columns(list(heads.values()), table)
    examples = read_examples([Source(table=str(table.resolve()), labels=labels)], heads, data)
    if not (examples := [each for each in examples if each.row.held_out or not held_out]):
        raise UserError(
            f"{table} has no labelled rows{' whose split is other than train' * held_out}."
        )
    scores, spans = _scores(analyzer, examples), columns(list(heads.values()))
    groups = splits.copy_groups([each.row for each in examples])
    evaluations = []
    for name in labels:
        if rows := [row for row, each in enumerate(examples) if name in each.labels]:
            head_scores = scores[rows, spans[name]]
            head_scores = (
                np.hstack([1 - head_scores, head_scores]) if heads[name].is_risk else head_scores
            )
            truth = np.array([examples[row].labels[name] for row in rows])
            evaluations.append(_evaluation(heads[name], head_scores, truth, groups[rows]))
    return evaluations


def evaluation_report(title: str, evaluations: Sequence[Evaluation]) -> str:
    return render("evaluation.html", title=title, evaluations=evaluations, columns=COLUMNS)


def _scores(analyzer: Analyzer, examples: Sequence[LabelledExample]) -> np.ndarray:
    side, parts = analyzer.describe().side, []
    for start in track(range(0, len(examples), _BATCH_SIZE), "Scoring", transient=True):
        rows = [each.row for each in examples[start : start + _BATCH_SIZE]]
        subjects = [
            Subject([resize_square(r.frame(), side)] if r.image else [], r.text) for r in rows
        ]
        parts.append(analyzer.analyze(subjects).scores)
    return np.concatenate(parts)


def _evaluation(
    head: Head, scores: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> Evaluation:
    classes, given = range(len(head.names)), scores.argmax(1)
    rng, (_, members) = np.random.default_rng(0), np.unique(groups, return_inverse=True)
    times = (rng.poisson(1, members.max() + 1)[members] for _ in range(_RESAMPLES))
    samples = [np.repeat(np.arange(len(labels)), each) for each in times]

    def with_interval(figures: Callable[[np.ndarray], np.ndarray], least: int = 1) -> np.ndarray:
        whole = figures(np.arange(len(labels)))
        drawn = [figures(rows) for rows in samples if len(set(labels[rows])) >= least] or [whole]
        low, high = np.percentile(drawn, (2.5, 97.5), 0)
        return np.vectorize("{:.3f} ({:.2f} to {:.2f})".format)(whole, low, high)

    def by_class(rows: np.ndarray) -> np.ndarray:
        right, predicted, true = (
            np.bincount(each, minlength=len(classes))
            for each in (labels[rows][labels[rows] == given[rows]], given[rows], labels[rows])
        )
        return (right / np.maximum([predicted, true, (predicted + true) / 2], 1e-9)).T

    overall = [f"calibration error {calibration_error(head, scores, labels):.3f}"]
    if len(set(labels)) > 1:
        names = measure(head, scores, labels)
        figures = with_interval(
            lambda rows: np.array([*measure(head, scores[rows], labels[rows]).values()]), 2
        )
        overall[:0] = [f"{name} {figure}" for name, figure in zip(names, figures, strict=True)]
    confusion = confusion_matrix(labels, given, labels=classes)
    table = [
        (head.names[n], f"{confusion[n].sum():,}", *row)
        for n, row in enumerate(with_interval(by_class))
    ]
    plot = _plot(head, confusion, reliability(head, scores, labels))
    return Evaluation(head, len(labels), ", ".join(overall), table, confusion, plot)


def _plot(head: Head, confusion: np.ndarray, bands: np.ndarray) -> str:
    figure, (matrix, calibration) = new_figure(2)
    display = ConfusionMatrixDisplay(confusion, display_labels=head.names)
    display.plot(ax=matrix, cmap="Blues", colorbar=False, xticks_rotation=45, values_format="d")
    matrix.set(title="Confusion")
    predicted, true, counts = bands.T
    calibration.plot([0, 1], [0, 1], color="grey", linestyle="--")
    calibration.plot(predicted, true)
    calibration.scatter(predicted, true, 15 + 300 * counts / counts.sum())
    calibration.set(title="Calibration", xlabel="score", ylabel="how often it came true")
    return as_data_url(figure)
