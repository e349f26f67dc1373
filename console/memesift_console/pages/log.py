"""The log page, which says who decided what."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from memesift_console.access import Viewer
from memesift_console.rendering import Text, page
from memesift_console.services import AppServices
from memesift_workers.store import decisions

router = APIRouter()

_ROWS = 50


@router.get("/log")
def log_page(
    request: Request,
    services: AppServices,
    _: Viewer,
    before: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
    moderator: Text = "",
) -> Response:
    with services.database.begin() as connection:
        rows = decisions.log(connection, before, moderator.strip(), _ROWS)
    return page(request, "log", decisions=rows, moderator=moderator, has_more=len(rows) == _ROWS)
