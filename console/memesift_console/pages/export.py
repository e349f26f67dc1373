"""Export memes as CSV, escaped so that a spreadsheet runs no cell as a formula."""

import csv
import io
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from memesift_console.access import Moderator
from memesift_console.services import AppServices, Services
from memesift_core.table_file import as_cell
from memesift_workers.store.queries import browse

router = APIRouter()


@router.get("/export.csv")
def export(
    services: AppServices,
    _: Moderator,
    days: Annotated[int, Query(ge=1, le=36_500)] = 7,
    flagged: bool = False,
) -> Response:
    chunks = _csv_chunks(services, datetime.now(UTC) - timedelta(days), flagged)
    saved_as = {"Content-Disposition": 'attachment; filename="memes.csv"'}
    return StreamingResponse(chunks, media_type="text/csv", headers=saved_as)


def _csv_chunks(services: Services, at: datetime, flagged: bool) -> Iterator[str]:
    """Yield the CSV in chunks, one short transaction each, so a slow download holds none open."""
    key = b""
    yield "\ufeff"  # without a byte order mark, Excel does not read the file as UTF-8
    while True:
        with services.database.begin() as connection:
            result = browse.exported(connection, at, key, flagged)
            names, rows = list(result.keys()), result.all()
        file = io.StringIO()
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerows([names[:-1]] * (not key))
        writer.writerows(
            [as_cell(c) if isinstance(c, str) else c for c in row[:-1]] for row in rows
        )
        yield file.getvalue()
        if not rows:
            return
        at, key = rows[-1].first_seen_at, bytes(rows[-1].key)
