"""The search page."""

from fastapi import APIRouter, Request, Response, UploadFile

from memesift_console.access import Viewer
from memesift_console.rendering import Text, page
from memesift_console.services import AppServices
from memesift_workers.ingest.pipeline import Pipeline
from memesift_workers.ingest.search_by_picture import search_by_picture

router = APIRouter()

_HITS = 24


@router.get("/search")
def search_page(
    request: Request, services: AppServices, _: Viewer, q: Text = "", by: Text = "words"
) -> Response:
    words, description = ("", q) if by == "description" else (q, "")
    hits = services.search(words, description, _HITS) if q.strip() else None
    return page(request, "search", q=q, by=by, hits=hits)


@router.post("/search")
async def by_picture(
    request: Request, services: AppServices, _: Viewer, picture: UploadFile
) -> Response:
    data = await picture.read()

    def answer(pipeline: Pipeline) -> Response:
        hits = search_by_picture(pipeline, data, _HITS, scanned=False)
        return page(request, "search", q="", by="words", hits=hits)

    return await services.with_pipeline(answer)
