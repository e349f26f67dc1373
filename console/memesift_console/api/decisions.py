"""Decide, undo and split."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, BackgroundTasks, HTTPException, Query
from pydantic import BaseModel, ConfigDict, Field

from memesift_console.access import Moderator, Viewer
from memesift_console.api.fields import Id, Number
from memesift_console.api.problems import problems
from memesift_console.rendering import Text
from memesift_console.services import AppServices
from memesift_workers.domain.decisions import Scope
from memesift_workers.domain.messages import MAX_PICTURES
from memesift_workers.moderation.decide import Conflict, Forbidden, Request, decide, undo
from memesift_workers.moderation.last_decision import name_of, undo_last
from memesift_workers.moderation.reach import reach_of
from memesift_workers.moderation.split import split
from memesift_workers.store import decisions, posts

router = APIRouter()

Image = Annotated[int, Field(ge=0, lt=MAX_PICTURES)]


class DecisionRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: Id
    action: Literal["allow", "remove"]
    scope: Scope = "post"
    category: Annotated[Text, Field(max_length=40)] | None = Field(
        None, description="One of the policy's. Needed to remove a post that is not removed."
    )
    note: Annotated[Text, Field(max_length=5_000)] | None = None
    labels: dict[Text, Text] = Field({}, description="Corrected labels, for the trainer.")
    edition: Number | None = Field(None, description="From the card. Refuses a post edited since.")
    token: Annotated[Text, Field(max_length=100)] | None = Field(
        None, description="From the card. Refuses a post changed since. A repeat counts once."
    )
    image: Image | None = Field(
        None, description="The picture at fault, by its place in `images`, counted from 0."
    )
    selection: Annotated[Text, Field(max_length=100)] | None = Field(
        None, description="A random name. `/api/undo/last` undoes all that share it."
    )


class Channel(BaseModel):
    channel: str | None
    posts: int


class Overturned(BaseModel):
    decision: int
    decided_at: datetime
    moderator: str
    action: str
    scope: Scope
    channel: str | None
    category: str | None


class Reached(BaseModel):
    posts: int = Field(description="Stored posts that it would cover.")
    changes: int | None = Field(None, description="Those that would change, or leave the queue.")
    channels: list[Channel] | None = Field(None, description="The changes by channel.")
    overturns: list[Overturned] | None = Field(None, description="Decisions that it would reverse.")
    holding_banks: list[str] | None = Field(None, description="Only an admin overrides these.")


class Decided(BaseModel):
    decision: int
    posts: int = Field(description="Stored posts that it covers.")


class SplitRequest(BaseModel):
    id: Id
    image: Image | None = Field(None, description="Needed if the post has several pictures.")


class UndoRequest(BaseModel):
    decision: Number


class UndoLastRequest(BaseModel):
    decision: Number | None = Field(None, description="Refuses if this is no longer your last.")


class Undone(BaseModel):
    name: str = Field(description="What was undone, in words.")
    decisions: list[int]
    keys: list[str] = Field(description="The keys of their posts, as in the console's addresses.")


@router.get("/reach", response_model_exclude_unset=True)
def reach(
    services: AppServices,
    _: Viewer,
    id: Annotated[Id, Query()],
    scope: Scope,
    action: Literal["allow", "remove"] | None = None,
    image: Image | None = None,
) -> Reached:
    """Count the stored posts that a decision would cover. With `action`, say what would change."""
    with services.database.begin() as connection:
        covered = decisions.reach(connection, posts.key_of(id), scope, image)
        if action is None:
            return Reached.model_construct(posts=covered)
        found = reach_of(connection, services.rulebook, id, action, scope, image)
    return Reached(
        posts=covered,
        changes=found.changes.total(),
        channels=[
            Channel(channel=name, posts=count) for name, count in found.changes.most_common()
        ],
        overturns=[Overturned(decision=each.id, **each._asdict()) for each in found.overturns],
        holding_banks=found.holding_banks,
    )


@router.post("/decide", name="decide", responses=problems(409))
def record_decision(
    services: AppServices, user: Moderator, later: BackgroundTasks, request: DecisionRequest
) -> Decided:
    """Allow or remove a post, or with a wider scope its past and future copies too.

    With a `token`, the answer is 409 if the post has changed since, and says who did what.
    """
    try:
        with services.database.begin() as connection:
            covered = decisions.reach(
                connection, posts.key_of(request.id), request.scope, request.image
            )
            asked = Request(**request.model_dump(exclude={"selection"}))
            number = decide(connection, services.rulebook, user, asked)
            if request.selection:
                decisions.set_selection(connection, number, request.selection)
    except Conflict as conflict:
        raise HTTPException(409, str(conflict)) from None
    services.drain_pending(later)
    return Decided(decision=number, posts=covered)


@router.post("/undo", status_code=204, name="undo")
def undo_decision(
    services: AppServices, user: Moderator, later: BackgroundTasks, request: UndoRequest
) -> None:
    """Take a decision back. Only an admin may take back another's."""
    try:
        with services.database.begin() as connection:
            undo(connection, user, request.decision)
    except Forbidden as refusal:
        raise HTTPException(403, str(refusal)) from None
    services.drain_pending(later)


@router.post("/undo/last", name="undo_last", responses=problems(409))
def undo_last_decision(
    services: AppServices, user: Moderator, later: BackgroundTasks, request: UndoLastRequest
) -> Undone:
    """Take back your own last decision, with the rest of its selection. A repeat answers 409."""
    try:
        with services.database.begin() as connection:
            undone = undo_last(connection, user, request.decision)
    except Conflict as conflict:
        raise HTTPException(409, str(conflict)) from None
    services.drain_pending(later)
    keys = [each.item_key.hex() for each in undone[::-1] if each.item_key]
    return Undone(name=name_of(undone), decisions=[each.id for each in undone], keys=keys)


@router.post("/split", name="split")
def split_off(
    services: AppServices, user: Moderator, later: BackgroundTasks, request: SplitRequest
) -> dict[str, int]:
    """Move a post's picture out of its copy group, for good."""
    with services.database.begin() as connection:
        group = split(connection, user.name, request.id, request.image)
    services.drain_pending(later)
    return {"copy_group": group}
