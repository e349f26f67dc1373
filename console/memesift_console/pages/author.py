"""The page of one author, with their record and their posts."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import AwareDatetime

from memesift_console.access import Viewer
from memesift_console.rendering import Text, page
from memesift_console.services import AppServices
from memesift_workers.store.queries.context import author_record, posts_by

router = APIRouter()

_POSTS = 24


@router.get("/authors")
def author_page(
    request: Request,
    services: AppServices,
    _: Viewer,
    name: Text,
    flagged: bool = False,
    before: AwareDatetime | None = None,
    key: Annotated[str, Query(pattern="^([0-9a-f]{64})?$")] = "",
) -> Response:
    at = before or datetime.max.replace(tzinfo=UTC)
    with services.database.begin() as connection:
        record = author_record(connection, name)
        rows = posts_by(connection, name, at, bytes.fromhex(key), flagged, _POSTS + 1)
    values = {"posts": rows[:_POSTS], "has_more": len(rows) > _POSTS, "is_first": before is None}
    return page(request, "author", name=name, record=record, flagged=flagged, **values)
