"""Read the terms of a word list from a text file, a table or a JSON array."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import PurePath
from typing import NamedTuple

from memesift_core.errors import UserError
from memesift_core.table_file import SEPARATORS, column_name, csv_rows, find_header
from memesift_core.toml_file import as_text
from memesift_models.text.folding import visible
from memesift_workers.moderation.word_lists import MAX_TERMS, check_size

MAX_FILE_BYTES = 20_000_000

_HEADINGS = tuple(
    f"{kind}{noun}{plural}"
    for kind in ("", "bad_", "banned_", "blocked_")
    for plural in ("", "s")
    for noun in ("term", "word", "phrase", "keyword", "text")
)
# A "#" that touches its word is a hashtag.
_COMMENT = re.compile(r"\s#\s.*")
# These are a comment, Excel's line that names the separator, and a Markdown fence.
_NOT_A_ROW = re.compile(r"\s*+(?:#++\s|#++$|sep=.$|```)")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SAMPLE = 20


class ListFile(NamedTuple):
    terms: list[str]
    layout: str
    """How the file was read, in words for the person who imports it."""


def read_list(content: bytes, name: str, column: str | None = None) -> ListFile:
    """Read a file's terms. `name` is the file's, and `column` a heading. Raises `UserError`."""
    if len(content) > MAX_FILE_BYTES:
        raise UserError(
            f"{name} is too large: a word list's file has at most {MAX_FILE_BYTES:,} bytes, "
            f"and {MAX_TERMS:,} terms."
        )
    if content.startswith(_WORKBOOKS):
        raise UserError(f"{name} is a workbook or an archive. Save the list as CSV in UTF-8.")
    # JSON's rule tells UTF-8 from UTF-16, with or without a byte order mark.
    text = as_text(content, name, json.detect_encoding(content))
    found, layout = _terms(text, name, column)
    terms = list(islice((each for each in found if visible(each).strip()), MAX_TERMS + 1))
    check_size(len(terms))
    if not terms:
        raise UserError(f"{name} has no terms. Put one on each line.")
    return ListFile([term.strip() for term in terms], layout)


def _terms(text: str, name: str, column: str | None) -> tuple[Iterable[str], str]:
    suffix = PurePath(name).suffix.lower()
    if suffix == ".json":
        return _json_terms(text, name), "a JSON array"
    lines = ["\n" if _NOT_A_ROW.match(line) else line for line in io.StringIO(text, newline=None)]
    sample = list(islice((line.strip() for line in lines if line.strip()), _SAMPLE))
    if column or suffix in (".csv", ".tsv") or all("\t" in line for line in sample):
        if heading := column_name(column) if column else _heading(name, lines):
            rows = csv_rows(name, "".join(lines), [heading])
            return (row[heading] for _, row in rows), f"the column `{heading}`"
        if not _is_one_row(sample):
            return _first_column(name, lines, sample), "the first column of a table with no header"
    if _is_one_row(sample):
        return next(csv.reader(sample, skipinitialspace=True)), "one line of terms"
    terms = filter(None, (_COMMENT.sub("", line.strip()) for line in lines))
    if column_name(sample[0]) in _HEADINGS:
        return islice(terms, 1, None), f"a term on each line, under the heading {sample[0]!r}"
    return terms, "a term on each line"


def _is_one_row(sample: list[str]) -> bool:
    return len(sample) == 1 and sample[0].count(",") > 1


def _json_terms(text: str, name: str) -> list[str]:
    try:
        terms = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{name} is not valid JSON: {error}.") from None
    if not (isinstance(terms, list) and all(isinstance(each, str) for each in terms)):
        raise UserError(f"{name} must be one JSON array of strings.")
    return terms


def _heading(name: str, lines: list[str]) -> str | None:
    """Return the heading of the terms' column. A "word" amid a list's terms is just a term."""
    if not (header := find_header(name, lines, _HEADINGS)):
        return None
    number, separator, names = header
    above = [next(csv.reader([line], delimiter=separator), []) for line in lines[: number - 1]]
    widths = [sum(bool(cell.strip()) for cell in cells) for cells in above]
    # Only a title may come before a header, and it leaves a gap or is narrower than the table.
    if widths and (max(widths) > 1 or widths[-1] == sum(map(bool, names))):
        return None
    return next(each for each in _HEADINGS if each in names)


def _first_column(name: str, lines: list[str], sample: list[str]) -> Iterator[str]:
    """Yield the first column that is in use. A separator that most rows lack is part of a term."""
    separator = next((s for s in SEPARATORS if sum(s in e for e in sample) > len(sample) / 2), "\0")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows = (cells for cells in reader if any(map(str.strip, cells)))
    try:
        first = list(islice(rows, _SAMPLE))
        at = min((n for cells in first for n, cell in enumerate(cells) if cell.strip()), default=0)
        if first[1:] and all(cells[at + 1 :] and cells[at].isdecimal() for cells in first[1:]):
            raise UserError(
                f"{name}: its first column holds numbers. Head the terms' column `term`, "
                "or name its heading with --column."
            )
        yield from (cells[at] for cells in chain(first, rows) if cells[at:])
    except csv.Error as error:
        raise UserError(f"{name}, line {reader.line_num}: {error}.") from None
