"""Search by words, by a description or with a picture."""

from collections.abc import Sequence

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import Row

from memesift_console.access import Viewer
from memesift_console.api.fields import Body, Limit
from memesift_console.api.problems import problems
from memesift_console.api.schemas import PICTURE_BODY
from memesift_console.rendering import Text
from memesift_console.services import AppServices
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.ingest.search_by_picture import search_by_picture
from memesift_workers.store import posts

router = APIRouter()


class Hit(BaseModel):
    match: str
    score: float | None
    copies: int
    image: int | None = Field(description="Which of the verdict's `images` was found.")
    verdict: Verdict


@router.get("/search", responses=problems(429))
def search_by_text(
    services: AppServices, _: Viewer, q: Text = "", describe: Text = "", limit: Limit = 20
) -> list[Hit]:
    """Search by the caption's words in `q`, or by what the picture shows in `describe`."""
    return _hits(services.search(q, describe, limit))


@router.post("/search", openapi_extra=PICTURE_BODY, responses=problems(429))
async def search_with_picture(
    services: AppServices, _: Viewer, body: Body, limit: Limit = 20
) -> list[Hit]:
    """Find a picture's copies, variants and family. The picture is not stored."""
    return await services.with_pipeline(
        lambda pipeline: _hits(search_by_picture(pipeline, body, limit, scanned=False))
    )


def _hits(rows: Sequence[Row]) -> list[Hit]:
    return [
        Hit(
            match=row.kind,
            score=row.score,
            copies=row.size,
            image=row.image,
            verdict=posts.as_post(row).verdict(),
        )
        for row in rows
    ]
