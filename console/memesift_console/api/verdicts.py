"""Read verdicts: one post's, or the feed of all."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, BeforeValidator, Field

from memesift_console.access import VerdictReader
from memesift_console.api.fields import Id
from memesift_console.api.problems import Problem, problems
from memesift_console.services import AppServices
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.store import feed, posts, restores
from memesift_workers.store.queries import browse

router = APIRouter()


class Position(BaseModel):
    next: int = Field(description="Give this as `after` next time.")


class Feed(Position):
    verdicts: list[Verdict]


class LostPosition(Position, Problem):
    """The feed never had the position, as after a restore."""


@router.get("/verdict", responses=problems(404))
def verdict(services: AppServices, _: VerdictReader, id: Annotated[Id, Query()]) -> Verdict:
    """Return the verdict that stands for one id."""
    with services.database.begin() as connection:
        if row := browse.post(connection, posts.key_of(id)):
            return posts.as_post(row).verdict()
    raise HTTPException(404, "No post with this id has arrived.")


@router.get("/verdicts/end")
def end_of_feed(services: AppServices, _: VerdictReader) -> Position:
    """Return the position from which to read only the verdicts that are published from now on."""
    with services.database.begin() as connection:
        return Position(next=feed.end(connection))


@router.get("/verdicts", response_model=Feed, responses={410: {"model": LostPosition}})
def verdicts(
    services: AppServices,
    _: VerdictReader,
    after: Annotated[int, Query(ge=0, lt=2**63), BeforeValidator(lambda given: given or 0)] = 0,
    limit: Annotated[int, Query(ge=1, le=5_000)] = 500,
) -> Response:
    """List what `memes.verdicts` has carried in the last seven days, in order.

    A position that the feed never had, as after a restore, gets 410 with the `next` to go on from.
    """
    with services.database.begin() as connection:
        if (resume := restores.position_to_resume(connection, after)) is not None:
            detail = f"The feed has no position {after}, as after a restore. Ask after={resume}."
            return JSONResponse({"detail": detail, "next": resume}, 410)
        rows = feed.after(connection, after, limit)
    listed, last = ",".join(value for _, value in rows), rows[-1][0] if rows else after
    return Response(f'{{"verdicts":[{listed}],"next":{last}}}', media_type="application/json")
