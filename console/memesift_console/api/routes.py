"""The HTTP API. The console's own pages decide through it too."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, BackgroundTasks, Depends, HTTPException, Query, Request, Response
from fastapi.security import HTTPBearer
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from sqlalchemy import Row

from memesift_console.access import Moderator, Viewer
from memesift_console.rendering import Text
from memesift_console.services import AppServices, Services
from memesift_core.errors import UserError
from memesift_workers.domain.action import Category, Scope
from memesift_workers.domain.events import MAX_ID, KafkaRecord, parse
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.ingest.search_by_picture import search_by_picture
from memesift_workers.store import decisions, outbox, posts
from memesift_workers.store.queries import browse, queue, search
from memesift_workers.store.users import User

router = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))])

Id = Annotated[
    Text,
    Field(max_length=MAX_ID),
    BeforeValidator(lambda id_: str(id_) if type(id_) is int else id_),
]
Limit = Annotated[int, Query(ge=1, le=200)]
Number = Annotated[int, Field(ge=0, lt=2**63)]

_BYTES = {"schema": {"type": "string", "format": "binary"}}
_PICTURE_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": _BYTES}}}


class Card(BaseModel):
    card: str
    id: str = Field(description="The card's most urgent post. Decide on this one.")
    edition: int
    scope: Scope = Field(description="The scope that suits the card.")
    waiting: int = Field(description="Posts that wait on this card.")
    copies: int = Field(description="Posts in its copy group.")
    text: str | None
    audit: bool
    verdict: Verdict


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


class PostRequest(BaseModel):
    id: Id


class UndoRequest(BaseModel):
    decision: Number


class Hit(BaseModel):
    match: str
    score: float | None
    copies: int
    verdict: Verdict


class Feed(BaseModel):
    verdicts: list[Verdict]
    next: int = Field(description="Give this as `after` next time.")


async def _body(request: Request) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/"):
        files = [part for part in (await request.form()).values() if not isinstance(part, str)]
        return await files[0].read() if files else b""
    return await request.body()


Body = Annotated[bytes, Depends(_body)]


@router.post("/judge", openapi_extra=_PICTURE_BODY)
def judge(
    services: AppServices, _: Moderator, body: Body, id: Annotated[Id, Query()] = ""
) -> Verdict:
    """Judge a picture's bytes, or a JSON message as on `memes.incoming`.

    With an id it is a post like any other, queued and published. Without one it is only scanned.
    """
    now = time.time_ns() // 10**6
    event = parse(KafkaRecord("api", 0, secrets.randbits(62), now, id.encode(), body))
    if id or event.message.id:
        return services.pipeline().run([event], "stream")[0]
    return services.pipeline().run([replace(event, id=f"api:{event.digest}")], "scan")[0]


@router.get("/queue")
def cards(
    services: AppServices,
    user: Viewer,
    reason: Text = "",
    channel: Text = "",
    emotion: Text = "",
    limit: Limit = 10,
    claim: bool = True,
) -> list[Card]:
    """The most urgent cards. A moderator holds them for two minutes, unless `claim` is false."""
    rows = hand_out(services, user, queue.Filters(reason, channel, emotion), limit, claim)
    return [
        Card(
            **{
                name: getattr(row, name)
                for name in ("card", "id", "edition", "waiting", "text", "audit")
            },
            scope=scope_for(row),
            copies=row.size,
            verdict=posts.as_post(row).verdict(),
        )
        for row in rows
    ]


@router.post("/queue/keep", status_code=204)
def keep(services: AppServices, user: Moderator) -> None:
    """Hold your cards for two minutes more."""
    with services.database.begin() as connection:
        queue.keep_claims(connection, user.name)


@router.get("/reach")
def reach(
    services: AppServices, _: Viewer, id: Annotated[Id, Query()], scope: Scope
) -> dict[str, int]:
    """How many stored posts a decision would cover."""
    with services.database.begin() as connection:
        return {"posts": decisions.reach(connection, id, scope)}


@router.post("/decide")
def decide(
    services: AppServices, user: Moderator, later: BackgroundTasks, decision: DecisionRequest
) -> Decided:
    """Allow or remove a post, or with a wider scope its past and future copies too."""
    with services.database.begin() as connection:
        posts = decisions.reach(connection, decision.id, decision.scope)
        fields: dict[str, Any] = decision.model_dump(exclude={"id"})
        number = decisions.decide(connection, user.name, decision.id, **fields)
    revise(services, later)
    return Decided(decision=number, posts=posts)


@router.post("/undo", status_code=204)
def undo(
    services: AppServices, user: Moderator, later: BackgroundTasks, undone: UndoRequest
) -> None:
    """Take a decision back. Only an admin may take back another's."""
    with services.database.begin() as connection:
        if decisions.moderator_of(connection, undone.decision) not in (
            user.name,
            None,
        ) and not user.may("admin"):
            raise HTTPException(403, "Only an admin may undo another moderator's decision.")
        decisions.undo(connection, user.name, undone.decision)
    revise(services, later)


@router.post("/split")
def split(
    services: AppServices, _: Moderator, later: BackgroundTasks, post: PostRequest
) -> dict[str, int]:
    """Move a post's picture out of its copy group, for good."""
    with services.database.begin() as connection:
        group = decisions.split(connection, post.id)
    revise(services, later)
    return {"copy_group": group}


@router.get("/search")
def search_by_text(
    services: AppServices, _: Viewer, q: Text = "", describe: Text = "", limit: Limit = 20
) -> list[Hit]:
    """By the caption's words in `q`, or by what the picture shows in `describe`."""
    return _hits(find(services, q, describe, limit))


@router.post("/search", openapi_extra=_PICTURE_BODY)
def search_with_picture(
    services: AppServices, _: Viewer, body: Body, limit: Limit = 20
) -> list[Hit]:
    """A picture's copies, variants and family. The picture is not stored."""
    return _hits(search_by_picture(services.pipeline(), body, limit, scanned=False))


@router.get("/verdict")
def verdict(services: AppServices, _: Viewer, id: Annotated[Id, Query()]) -> Verdict:
    """The verdict that stands for one id."""
    with services.database.begin() as connection:
        if row := browse.item(connection, posts.key_of(id)):
            return posts.as_post(row).verdict()
    raise HTTPException(404, "No post with this id has arrived.")


@router.get("/verdicts", response_model=Feed)
def verdicts(
    services: AppServices,
    _: Viewer,
    after: Annotated[int, Query(ge=0, lt=2**63), BeforeValidator(lambda given: given or 0)] = 0,
    limit: Annotated[int, Query(ge=1, le=5_000)] = 500,
) -> Response:
    """All that `memes.verdicts` has carried in the last seven days, in order."""
    with services.database.begin() as connection:
        rows = outbox.feed(connection, after, limit)
    listed, last = ",".join(value for _, value in rows), rows[-1][0] if rows else after
    return Response(f'{{"verdicts":[{listed}],"next":{last}}}', media_type="application/json")


def hand_out(
    services: Services,
    user: User,
    filters: queue.Filters,
    limit: int,
    claim: bool = True,
    held: Sequence[str] = (),
) -> Sequence[Row]:
    with services.database.begin() as connection:
        return queue.hand_out(
            connection, user.name, filters, limit, claim and user.may("moderator"), held
        )


def scope_for(card: Row) -> Scope:
    return "everywhere" if card.card.startswith("group-") else "post"


def find(services: Services, words: str, description: str, limit: int) -> Sequence[Row]:
    if bool(words.strip()) == bool(description.strip()):
        raise UserError("Give either words or a description.")
    if words.strip():
        with services.database.begin() as connection:
            return search.by_words(connection, words[:500], limit, scanned=False)
    manifest = services.live_config().bundles()[0].manifest
    vector = services.description_vector(manifest.encoders.picture, description[:500])
    with services.database.begin() as connection:
        return search.by_description(connection, vector, manifest, limit, scanned=False)


def revise(services: Services, later: BackgroundTasks) -> None:
    services.revise()
    later.add_task(services.revise_the_rest)


def _hits(rows: Sequence[Row]) -> list[Hit]:
    return [
        Hit(match=r.kind, score=r.score, copies=r.size, verdict=posts.as_post(r).verdict())
        for r in rows
    ]
