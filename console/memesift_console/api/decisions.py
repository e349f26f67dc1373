"""Decide, undo and split."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, BackgroundTasks, HTTPException, Query
from pydantic import BaseModel, ConfigDict, Field

from memesift_console.access import Moderator, Viewer
from memesift_console.api.fields import Id, Number
from memesift_console.rendering import Text
from memesift_console.services import AppServices
from memesift_workers.domain.decisions import Category, Scope
from memesift_workers.moderation.decide import decide
from memesift_workers.moderation.split import split
from memesift_workers.store import decisions, posts

router = APIRouter()


class DecisionRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: Id
    action: Literal["allow", "remove"]
    scope: Scope = "post"
    category: Category | None = Field(None, description="Needed for a removal.")
    note: Annotated[Text, Field(max_length=5_000)] | None = None
    labels: dict[Text, Text] = Field({}, description="Corrected labels, for the trainer.")
    edition: Number | None = Field(None, description="From the card. Refuses a post edited since.")


class Decided(BaseModel):
    decision: int
    posts: int = Field(description="Stored posts that it covers.")


class SplitRequest(BaseModel):
    id: Id


class UndoRequest(BaseModel):
    decision: Number


@router.get("/reach")
def reach(
    services: AppServices, _: Viewer, id: Annotated[Id, Query()], scope: Scope
) -> dict[str, int]:
    """Count the stored posts that a decision would cover."""
    with services.database.begin() as connection:
        return {"posts": decisions.reach(connection, posts.key_of(id), scope)}


@router.post("/decide", name="decide")
def record_decision(
    services: AppServices, user: Moderator, later: BackgroundTasks, request: DecisionRequest
) -> Decided:
    """Allow or remove a post, or with a wider scope its past and future copies too."""
    with services.database.begin() as connection:
        covered = decisions.reach(connection, posts.key_of(request.id), request.scope)
        fields: dict[str, Any] = request.model_dump(exclude={"id"})
        number = decide(connection, user.name, request.id, **fields)
    services.drain_pending(later)
    return Decided(decision=number, posts=covered)


@router.post("/undo", status_code=204)
def undo(
    services: AppServices, user: Moderator, later: BackgroundTasks, request: UndoRequest
) -> None:
    """Take a decision back. Only an admin may take back another's."""
    with services.database.begin() as connection:
        maker = decisions.moderator_of(connection, request.decision)
        if maker not in (user.name, None) and not user.may("admin"):
            raise HTTPException(403, "Only an admin may undo another moderator's decision.")
        decisions.undo(connection, user.name, request.decision)
    services.drain_pending(later)


@router.post("/split", name="split")
def split_off(
    services: AppServices, _: Moderator, later: BackgroundTasks, request: SplitRequest
) -> dict[str, int]:
    """Move a post's picture out of its copy group, for good."""
    with services.database.begin() as connection:
        group = split(connection, request.id)
    services.drain_pending(later)
    return {"copy_group": group}
