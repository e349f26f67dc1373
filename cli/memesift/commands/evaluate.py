"""Score a bundle on labelled memes, for `memesift evaluate`."""

from pathlib import Path

from memesift import display
from memesift.commands.models import chosen
from memesift.connect import opener, this_home
from memesift.options import write
from memesift_core.errors import UserError
from memesift_trainer.data.own_data import own_table
from memesift_trainer.evaluation.evaluate import COLUMNS, evaluate, evaluation_report


def evaluate_bundle(bundle: str, data: Path, labels: list[str], held_out: bool, out: Path) -> None:
    if not all("=" in each for each in labels):
        raise UserError("Write --label as HEAD=COLUMN, such as harm=harmful.")
    own_table(data)
    home = this_home()
    analyzer = opener(home.settings)(chosen(home, bundle))
    named = {head: column.lower() for head, _, column in (each.partition("=") for each in labels)}
    evaluations = evaluate(analyzer, data, named, held_out)
    for each in evaluations:
        print(f"\n{each.head.name}, {each.count:,} examples: {each.summary}")
        display.show_table(COLUMNS, each.classes)
        confusion = [
            (name, *row) for name, row in zip(each.head.names, each.confusion, strict=True)
        ]
        display.show_table(("is \\ given", *each.head.names), confusion)
    write(out, evaluation_report(f"{analyzer.describe().version} on {data.name}", evaluations))
