"""Read the tables that users save: CSV with any usual separator, or JSON lines."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from memesift_core.errors import UserError
from memesift_core.toml_file import read_text

Row = dict[str, str]

SEPARATORS = ",;\t|"
_TITLE_ROWS = 20
_MAX_FIELD = 10_000_000


def column_name(heading: str) -> str:
    """Normalise a column's heading, so that `Post ID` becomes `post_id`."""
    return re.sub(r"[\s-]+", "_", heading.strip().lower())


def as_cell(text: str) -> str:
    """Escape text for a CSV cell, so that a spreadsheet does not run it as a formula."""
    return (
        f"'{text}" if text.lstrip().startswith(tuple("=+-@")) or text[:1] in ("\t", "\r") else text
    )


def read_table(path: Path, headings: Collection[str]) -> Iterator[tuple[int, Row]]:
    """Yield each row of a table file that is not empty, with its line number.

    The header is the first row that holds one of `headings`, and `column_name` normalises its
    names. Raises `UserError`.
    """
    text = read_text(path)
    is_json = path.suffix.lower() in (".jsonl", ".ndjson")
    return _json_rows(path, text) if is_json else csv_rows(str(path), text, headings)


def _json_rows(path: Path, text: str) -> Iterator[tuple[int, Row]]:
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line).items()
        except (ValueError, AttributeError, RecursionError):
            raise UserError(f"{path}, line {number}: it is not one JSON object.") from None
        yield number, {column_name(k): "" if v is None else str(v).strip() for k, v in fields}


def csv_rows(path: str, text: str, headings: Collection[str]) -> Iterator[tuple[int, Row]]:
    """Yield the rows of CSV text as `read_table` does. `path` names the text in errors."""
    lines = list(io.StringIO(text, newline=""))
    if not (header := find_header(path, lines, headings)):
        wanted = " or ".join(f"`{name}`" for name in list(headings)[:2])
        raise UserError(f"{path} has no header row with a column {wanted}.")
    skipped, separator, names = header
    rows = csv.reader(lines[skipped:], delimiter=separator, skipinitialspace=True, strict=True)
    number = skipped + 1
    try:
        for cells in rows:
            cells = [cell.strip() for cell in cells]
            if any(cells[len(names) :]):
                raise csv.Error(
                    f"it has more cells than the header. Quote a cell with {separator!r}"
                )
            if any(cells) and list(map(column_name, cells)) != names:
                yield number, dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))
            number = skipped + rows.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {number}: {error}.") from None


def find_header(
    path: str, lines: list[str], headings: Collection[str]
) -> tuple[int, str, list[str]] | None:
    """Find the header row. Return its line number, its separator and its column names."""
    csv.field_size_limit(_MAX_FIELD)
    for number, line in enumerate(lines[:_TITLE_ROWS], start=1):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = list(map(column_name, cells))
            if any(name in headings for name in names):
                if repeated := [name for name in names if name and names.count(name) > 1]:
                    raise UserError(
                        f"{path}, line {number}: two columns are named `{repeated[0]}`."
                    )
                return number, separator, names
    return None
