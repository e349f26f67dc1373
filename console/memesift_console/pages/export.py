"""Export a period's posts as CSV or xlsx, so that a spreadsheet runs no cell as a formula."""

import csv
import io
import tempfile
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import IO, Annotated, Any

import xlsxwriter
from fastapi import APIRouter, Depends, Response
from fastapi.responses import StreamingResponse

from memesift_console.access import Moderator
from memesift_console.period import Period, chosen_period
from memesift_console.services import AppServices, Services
from memesift_core.errors import UserError
from memesift_core.table_file import as_cell
from memesift_workers.store.queries import export

router = APIRouter()

# A sheet has 1,048,576 rows, and the first holds the headings.
MOST_POSTS = 1_048_575
_LONGEST_CELL = 32_767
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

_Chosen = Annotated[Period, Depends(chosen_period(usual_days=7))]
_Pages = Iterator[Sequence[Sequence[Any]]]


@router.get("/export.csv")
def export_csv(
    services: AppServices, _: Moderator, period: _Chosen, flagged: bool = False
) -> Response:
    chunks = _csv_chunks(_pages(services, period, flagged))
    return StreamingResponse(chunks, media_type="text/csv", headers=_saved_as("memes.csv"))


@router.get("/export.xlsx")
def export_xlsx(
    services: AppServices, _: Moderator, period: _Chosen, flagged: bool = False
) -> Response:
    with services.database.begin() as connection:
        _check_fits(export.count(connection, period.start, period.end, flagged, MOST_POSTS + 1))
    # The file has no name, so it is gone once the answer lets go of it, even if that is cut short.
    file = tempfile.TemporaryFile()  # noqa: SIM115
    _write_sheet(file, _pages(services, period, flagged))
    headers = _saved_as("memes.xlsx") | {"Content-Length": str(file.tell())}
    return StreamingResponse(_file_chunks(file), media_type=_XLSX, headers=headers)


def _pages(services: Services, period: Period, flagged: bool) -> _Pages:
    """Yield the headings, and then the rows. No transaction stays open for a slow download."""
    at, key = period.start, b""
    while True:
        with services.database.begin() as connection:
            result = export.page(connection, at, key, period.end, flagged)
            names, rows = list(result.keys()), result.all()
        if not key:
            yield [names[:-1]]
        if not rows:
            return
        yield [row[:-1] for row in rows]
        at, key = rows[-1].first_seen_at, bytes(rows[-1].key)


def _csv_chunks(pages: _Pages) -> Iterator[str]:
    yield "\ufeff"  # without a byte order mark, Excel does not read the file as UTF-8
    for rows in pages:
        writer = csv.writer(file := io.StringIO(), quoting=csv.QUOTE_ALL)
        writer.writerows([as_cell(c) if isinstance(c, str) else c for c in row] for row in rows)
        yield file.getvalue()


def _write_sheet(file: IO[bytes], pages: _Pages) -> None:
    """Write a row at a time, so that memory does not grow with the export."""
    options = {"constant_memory": True, "remove_timezone": True, "use_zip64": True}
    with (
        tempfile.TemporaryDirectory() as scratch,
        xlsxwriter.Workbook(file, options | {"tmpdir": scratch}) as book,
    ):
        sheet = book.add_worksheet("Posts")
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, 2, 21)
        # With the text format, a long id also stays exact when someone edits its cell.
        text = book.add_format({"num_format": "@"})
        time = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for nth, row in enumerate(row for rows in pages for row in rows):
            _check_fits(nth)  # posts may have arrived since they were counted
            for column, cell in enumerate(row):
                if isinstance(cell, str):
                    sheet.write_string(nth, column, _shortened(cell), text)
                elif isinstance(cell, datetime):
                    sheet.write_datetime(nth, column, cell, time)
                elif cell is not None:
                    sheet.write_number(nth, column, cell)


def _shortened(text: str) -> str:
    """Cut a text to what a cell holds. Excel counts in UTF-16, where an emoji is two units."""
    if (
        len(text) <= _LONGEST_CELL // 2
        or len(units := text.encode("utf-16-le")) <= 2 * _LONGEST_CELL
    ):
        return text
    return f"{units[: 2 * (_LONGEST_CELL - 1)].decode('utf-16-le', 'ignore')}…"


def _check_fits(posts: int) -> None:
    if posts > MOST_POSTS:
        raise UserError(
            f"A sheet holds {MOST_POSTS:,} posts at most, and this period has more. "
            "Choose a shorter period, or export it as CSV."
        )


def _file_chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, 2**20), b"")


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
