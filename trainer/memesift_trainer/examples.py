"""Read a head's examples from the tables that its recipe names."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from memesift_models.errors import UserError
from memesift_models.manifest import Head
from memesift_trainer.recipe import HeadRecipe, Source


@dataclass(frozen=True)
class Example:
    source: str
    text: str
    image: Path | None
    label: int
    held_out: bool
    """Its table puts it in a split other than `train`."""


def read_examples(head: HeadRecipe, data: Path) -> list[Example]:
    """Raises `UserError`, naming the table and line of a bad row."""
    return [example for source in head.sources for example in _read_table(head, source, data)]


def label_index(head: Head, label: str) -> int:
    """Raises `ValueError` for a label that the head lacks."""
    names = head.classes or ("0", "1")
    spelling = label.strip().lower().removesuffix(".0")
    for index, name in enumerate(names):
        if spelling in (name.lower(), str(index)):
            return index
    raise ValueError(f"the label {label!r} is not one of {', '.join(names)}")


def _read_table(head: HeadRecipe, source: Source, data: Path) -> Iterator[Example]:
    path = data / source.table
    name = path.parent.name if path.stem == "labels" else path.stem
    needs_image = head.reads == "picture_and_words"
    columns = ["text"] + ["image"] * needs_image + [source.column] * (source.presume is None)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.DictReader(file, restval="")
            if missing := [column for column in columns if column not in (rows.fieldnames or ())]:
                raise ValueError(f"the comma-separated header has no column `{missing[0]}`")
            for row in rows:
                label = source.presume or row[source.column]
                if not any(row.values()) or (source.only and label not in source.only):
                    continue
                yield Example(
                    source=name,
                    text=row["text"],
                    image=path.parent / row["image"] if needs_image else None,
                    label=label_index(head, source.only[label] if source.only else label),
                    held_out=row.get("split", "train").strip().lower() != "train",
                )
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Is --data right?") from None
    except (ValueError, csv.Error) as error:
        raise UserError(f"{path}, line {rows.line_num}: {error}.") from None
