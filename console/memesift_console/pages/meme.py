"""The page of one meme, with its history, copies, family and explanation."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection, Row

from memesift_console.access import Viewer
from memesift_console.rendering import Text, page
from memesift_console.services import AppServices
from memesift_workers.moderation.shown import MOST_EVENTS, shown_of
from memesift_workers.store import decisions, history, posts, previews
from memesift_workers.store.queries import browse, search

router = APIRouter()

Key = Annotated[str, Path(pattern="^[0-9a-f]{64}$")]

_FILES, _RELATIVES = 24, 12


@router.get("/memes")
def by_id(_: Viewer, id: Text) -> Response:
    return RedirectResponse(f"/memes/{posts.key_of(id).hex()}", 303)


@router.get("/memes/{key}")
def meme_page(
    request: Request,
    services: AppServices,
    _: Viewer,
    key: Key,
    explain: Text = "",
    after: Annotated[int, Query(ge=0, lt=2**63)] = 0,
) -> Response:
    with services.database.begin() as connection:
        post = _post(connection, key)
        group = post.copy_group
        files = browse.files_of(connection, group, after, _FILES + 1) if group else []
        events = history.of_post(connection, post.key, MOST_EVENTS + 1)
        values = {
            "decisions": decisions.bearing_on(connection, post.key, group),
            "shown": shown_of(connection, post),
            "events": events[-MOST_EVENTS:],
            "has_older_events": len(events) > MOST_EVENTS,
            "files": files[:_FILES],
            "has_more_files": len(files) > _FILES,
            "relatives": search.relatives(connection, group, post.family, _RELATIVES)
            if group
            else [],
            "has_preview": _preview(connection, post) is not None,
        }
    return page(request, "meme", post=post, explain=explain, after=after, **values)


@router.get("/previews/{key}")
def preview(services: AppServices, _: Viewer, key: Key) -> Response:
    with services.database.begin() as connection:
        if jpeg := _preview(connection, _post(connection, key)):
            return Response(jpeg, media_type="image/jpeg")
    raise HTTPException(404, "There is no preview: it is sealed, too old, or was never readable.")


@router.get("/previews/{key}/explained")
def explained(services: AppServices, _: Viewer, key: Key, label: Text) -> Response:
    with services.database.begin() as connection:
        post = _post(connection, key)
        if not (jpeg := _preview(connection, post)):
            raise HTTPException(404, "There is no preview to explain.")
    return Response(
        services.explanation(jpeg, post.caption, label),
        media_type="image/png",
    )


def _post(connection: Connection, key: str) -> Row:
    if post := browse.post(connection, bytes.fromhex(key)):
        return post
    raise HTTPException(404, "No post with this id has arrived.")


def _preview(connection: Connection, post: Row) -> bytes | None:
    shown = post.status == "ok" and not post.is_sealed
    return previews.read(connection, post.image_sha256) if shown else None
