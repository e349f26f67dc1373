"""Search by words, by an author's name, by a description or with a picture."""

from collections.abc import Sequence
from urllib.parse import urlencode

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field
from sqlalchemy import Row

from memesift_console.access import Viewer
from memesift_console.api.fields import Body, Limit
from memesift_console.api.problems import problems
from memesift_console.api.schemas import PICTURE_BODY
from memesift_console.rendering import Text
from memesift_console.searching import LONGEST_SEARCH, Before, search_stream
from memesift_console.services import AppServices
from memesift_core.errors import UserError
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.ingest.search_by_picture import search_by_picture
from memesift_workers.store import posts

router = APIRouter()


class Hit(BaseModel):
    match: str = Field(description="words, text, author, description, copy, variant or family.")
    score: float | None
    copies: int
    image: int | None = Field(description="Which of the verdict's `images` was found.")
    verdict: Verdict


@router.get("/search", responses=problems(429))
def search_by_text(
    response: Response,
    services: AppServices,
    _: Viewer,
    q: Text = "",
    author: Text = "",
    describe: Text = "",
    limit: Limit = 20,
    before: Before = None,
) -> list[Hit]:
    """Search by words in `q`, by a name in `author`, or by what the picture shows in `describe`.

    If there are more hits for words or a name, the `Link` header gives the next page.
    """
    if sum(bool(each.strip()) for each in (q, author, describe)) != 1:
        raise UserError(
            "Give one of: words in `q`, a name in `author`, a description in `describe`."
        )
    if describe.strip():
        return _hits(search_stream(services, "description", describe, limit, None).hits)
    name, typed = ("q", q) if q.strip() else ("author", author)
    found = search_stream(services, "words" if name == "q" else "author", typed, limit, before)
    if found.next is not None:
        query = urlencode({name: typed[:LONGEST_SEARCH], "limit": limit, "before": found.next})
        response.headers["Link"] = f'</api/search?{query}>; rel="next"'
    return _hits(found.hits)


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
