"""The page of one meme, with its history, copies, family and explanation."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection, Row

from memesift_console.access import Viewer
from memesift_console.rendering import Text, page
from memesift_console.services import AppServices
from memesift_workers.domain.posts import Post
from memesift_workers.domain.verdicts import Finding
from memesift_workers.moderation.shown import MOST_EVENTS, shown_of
from memesift_workers.store import cards, counts, decisions, history, posts, previews
from memesift_workers.store.queries import browse, search

router = APIRouter()

Key = Annotated[str, Path(pattern="^[0-9a-f]{64}$")]
Image = Annotated[int | None, Query(ge=0)]

_FILES, _RELATIVES = 24, 12


@router.get("/memes")
def by_id(_: Viewer, id: Text) -> Response:
    return RedirectResponse(f"/memes/{posts.key_of(id).hex()}", 303)


@router.get("/memes/{key}")
def meme_page(
    request: Request,
    services: AppServices,
    user: Viewer,
    key: Key,
    explain: Text = "",
    after: Annotated[int, Query(ge=0, lt=2**63)] = 0,
    image: Image = None,
) -> Response:
    """Show a post. Its copies, family and explanation are those of one `image`."""
    with services.database.begin() as connection:
        post = _post(connection, key)
        parsed = posts.as_post(post)
        picture = _picture(parsed, image)
        if image is None:
            image = parsed.image_hashes.index(picture.image_sha256)
        group = picture.copy_group if picture.image_sha256 else None
        files = browse.files_of(connection, group, after, _FILES + 1) if group else []
        events = history.of_post(connection, post.key, MOST_EVENTS + 1)
        relatives = (
            search.relatives(connection, group, picture.family, _RELATIVES)
            if group and picture.family
            else []
        )
        values = {
            "decisions": decisions.bearing_on(connection, post.key, parsed.copy_groups),
            "shown": shown_of(connection, post),
            "events": events[-MOST_EVENTS:],
            "has_older_events": len(events) > MOST_EVENTS,
            "is_own_appeal": post.card
            and cards.is_appeal_against(connection, user.name, post.card),
            "picture": picture,
            "image": image,
            "copies": counts.of_groups(connection, [picture.copy_group or 0]).get(
                picture.copy_group or 0, [1]
            )[0],
            "files": files[:_FILES],
            "has_more_files": len(files) > _FILES,
            "relatives": relatives,
            "has_preview": _preview(connection, post, picture) is not None,
        }
    return page(request, "meme", post=post, explain=explain, after=after, **values)


@router.get("/previews/{key}")
def preview(services: AppServices, _: Viewer, key: Key, image: Image = None) -> Response:
    with services.database.begin() as connection:
        post = _post(connection, key)
        if jpeg := _preview(connection, post, _picture(posts.as_post(post), image)):
            return Response(jpeg, media_type="image/jpeg")
    raise HTTPException(404, "There is no preview: it is sealed, too old, or was never readable.")


@router.get("/previews/{key}/explained")
def explained(
    services: AppServices, _: Viewer, key: Key, label: Text, image: Image = None
) -> Response:
    with services.database.begin() as connection:
        post = _post(connection, key)
        picture = _picture(posts.as_post(post), image)
        if not (jpeg := _preview(connection, post, picture)):
            raise HTTPException(404, "There is no preview to explain.")
    caption = picture.caption or ""
    return Response(services.explanation(jpeg, caption, label), media_type="image/png")


def _post(connection: Connection, key: str) -> Row:
    if post := browse.post(connection, bytes.fromhex(key)):
        return post
    raise HTTPException(404, "No post with this id has arrived.")


def _picture(post: Post, image: int | None) -> Finding:
    """Return the finding on one of a post's `images`, or with None on its leading picture."""
    if image is not None and image >= len(post.parts()):
        raise HTTPException(404, "The post has no such picture. It may have been edited.")
    return (post if image is None else post.parts()[image]).finding


def _preview(connection: Connection, post: Row, picture: Finding) -> bytes | None:
    sha = picture.image_sha256
    return (
        previews.read(connection, sha)
        if sha and post.status == "ok" and not post.is_sealed
        else None
    )
