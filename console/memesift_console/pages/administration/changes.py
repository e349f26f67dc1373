"""The page that says who changed what."""

from typing import Literal, get_args

from fastapi import APIRouter, Request, Response

from memesift_console.access import Admin
from memesift_console.pages.administration.forms import admin_page
from memesift_console.pages.forms import Before
from memesift_console.rendering import Text
from memesift_console.services import AppServices
from memesift_workers.store.changes import Area
from memesift_workers.store.queries import change_log

router = APIRouter()

_ROWS = 50


@router.get("/changes")
def changes_page(
    request: Request,
    services: AppServices,
    _: Admin,
    before: Before = None,
    area: Literal["", Area] = "",
    who: Text = "",
    words: Text = "",
) -> Response:
    filters = {"area": area, "who": who.strip(), "words": words.strip()}
    with services.database.begin() as connection:
        rows = change_log.newest(connection, before, limit=_ROWS + 1, **filters)
    return admin_page(
        request,
        "changes",
        changes=rows[:_ROWS],
        has_more=len(rows) > _ROWS,
        before=before,
        filters=filters,
        areas=get_args(Area),
    )
