"""Memes as CSV, in which no cell runs as a formula."""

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
    lots = _lots(services, datetime.now(UTC) - timedelta(days), flagged)
    saved_as = {"Content-Disposition": 'attachment; filename="memes.csv"'}
    return StreamingResponse(lots, media_type="text/csv", headers=saved_as)


def _lots(services: Services, at: datetime, flagged: bool) -> Iterator[str]:
    """A short transaction for each, however slow the download."""
    key = b""
    yield "\ufeff"  # or Excel reads UTF-8 as something else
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
