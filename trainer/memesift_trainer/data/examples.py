"""Turn sources into examples: rows with their captions, and a label for each head."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from memesift_core.errors import UserError
from memesift_models.bundles.manifest import Head
from memesift_trainer.data.read_captions import with_captions
from memesift_trainer.data.rows import Row, read_rows
from memesift_trainer.data.synthetic_rows import synthetic_rows
from memesift_trainer.recipes.recipe import Source

_YES_NO = {"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"}


@dataclass(frozen=True)
class LabelledExample:
    """A row of a source, with its labels."""

    row: Row
    source: Source
    labels: dict[str, int]
    """For each head that the row has a label for, the index of its class."""


def read_examples(
    sources: Sequence[Source], heads: Mapping[str, Head], data: Path
) -> list[LabelledExample]:
    """Read the sources' labelled rows. Raises `UserError` with the table and line of a bad row."""
    examples: dict[object, LabelledExample] = {}
    for number, source in enumerate(sources):
        needs_pictures = any(heads[name].reads != "words" for name in source.heads)
        needs_words = any("words" in heads[name].reads for name in source.heads)
        labelled = [(row, _labels(row, source, heads)) for row in source_rows(source, data)]
        if (
            not source.is_synthetic
            and (blank := sum(not found for _, found in labelled))
            and not source.only
        ):
            print(f"{source.table}: {blank} rows have no label, and are left out.")
        rows = [row for row, labels in labelled if labels]
        if needs_words and not source.is_synthetic:
            rows = with_captions(rows, source.read_captions)
        for row, labels in zip(rows, (found for _, found in labelled if found), strict=True):
            if source.longest and not row.held_out and len(row.text.split()) > source.longest:
                continue
            # Sources that label the same row make one example, so that it is encoded once.
            key = (
                (number, len(examples))
                if source.is_synthetic
                else (row.where, source.rows, source.weight)
            )
            known = examples.get(key)
            row = row if needs_pictures else replace(row, image=known.row.image if known else None)
            examples[key] = LabelledExample(row, source, (known.labels if known else {}) | labels)
            if needs_pictures:
                row.picture_bytes()
    return list(examples.values())


def source_rows(source: Source, data: Path) -> list[Row]:
    """Read a source's table, or generate its synthetic rows."""
    rows = read_rows(data / source.table) if source.table else []
    return synthetic_rows(source.made, rows) if source.made else rows


def label_index(head: Head, label: str) -> int:
    """Return the index of a label's class. Raises `ValueError` for a label that the head lacks."""
    spelling = _normalised(label)
    for index, name in enumerate(head.names):
        if spelling in (_normalised(name), str(index)):
            return index
    raise ValueError(f"the `{head.name}` label {label!r} is not one of {', '.join(head.names)}")


def _normalised(label: str) -> str:
    plain = "_".join(label.lower().replace("-", " ").split())
    number, _, fraction = plain.replace(",", ".").partition(".")
    if number.isdecimal() and not fraction.strip("0") and not label.strip().startswith("-"):
        return str(int(number))
    return _YES_NO.get(plain, label.strip() if label.strip().startswith("-") else plain)


def _labels(row: Row, source: Source, heads: Mapping[str, Head]) -> dict[str, int]:
    labels = dict(source.presume)
    for name, column in source.labels.items():
        if (
            column not in row.values
            and not source.is_synthetic
            and not source.table.endswith("jsonl")
        ):
            raise UserError(f"{row.where}: there is no column `{column}`.")
        label = row.values.get(column) or (row.values.get(name, "") if source.is_synthetic else "")
        if label := source.only.get(_normalised(label), "") if source.only else label:
            labels[name] = label
    try:
        return {name: label_index(heads[name], label) for name, label in labels.items()}
    except ValueError as error:
        raise UserError(f"{row.where}: {error}.") from None
