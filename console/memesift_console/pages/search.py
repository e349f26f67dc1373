"""The search page."""

from typing import Literal

from fastapi import APIRouter, Request, Response, UploadFile

from memesift_console.access import Viewer
from memesift_console.rendering import Text, page
from memesift_console.searching import Before, search_stream
from memesift_console.services import AppServices
from memesift_workers.ingest.pipeline import Pipeline
from memesift_workers.ingest.search_by_picture import search_by_picture
from memesift_workers.store import search_index
from memesift_workers.store.queries.word_search import Page

router = APIRouter()

_HITS = 24
# These are ranked by likeness and have no next page, so more of them are shown.
_NEAREST = 60


@router.get("/search")
def search_page(
    request: Request,
    services: AppServices,
    _: Viewer,
    q: Text = "",
    by: Literal["words", "author", "description"] = "words",
    before: Before = None,
) -> Response:
    if not q.strip():
        return page(request, "search", q=q, by=by, found=None)
    nearest = _NEAREST if by == "description" else None
    found = search_stream(services, by, q, nearest or _HITS, before)
    with services.database.begin() as connection:
        backlog = 0 if nearest else search_index.backlog(connection)
    values = {"found": found, "before": before, "nearest": nearest, "backlog": backlog}
    return page(request, "search", q=q, by=by, **values)


@router.post("/search")
async def by_picture(
    request: Request, services: AppServices, _: Viewer, picture: UploadFile
) -> Response:
    data = await picture.read()

    def answer(pipeline: Pipeline) -> Response:
        found = Page(search_by_picture(pipeline, data, _NEAREST, scanned=False))
        return page(request, "search", q="", by="words", found=found, nearest=_NEAREST)

    return await services.with_pipeline(answer)
