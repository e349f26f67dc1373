"""Set slow and heavy events aside with their batch's commit, and take back those that are done."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from memesift_workers.domain.events import Event
from memesift_workers.domain.ordering import admit
from memesift_workers.ingest.fetch import Fetched
from memesift_workers.ingest.judged import Judged
from memesift_workers.store import parked
from memesift_workers.store.database import Database


def awaiting_pictures(
    database: Database, events: Sequence[Event], waiting: Sequence[Fetched]
) -> set[str]:
    """Return the ids of the posts that leave out their pictures while those are still parked."""
    ids = {each.id for each in events if each.message.event == "post" and each.pictures is None}
    if not ids:
        return set()
    with database.begin() as connection:
        return parked.ids_among(connection, ids) | (ids & {each.event.id for each in waiting})


def with_overtaken_posts(
    connection: Connection, judged: Sequence[Judged], waiting: Sequence[Fetched]
) -> list[Judged]:
    """Put before each delete the waiting posts that it overtakes, which then need no reading.

    Otherwise the delete would seem to have come early, and would take the id's next post instead.
    `waiting` holds the events that this batch sets aside.
    """
    if not (ids := {each.event.id for each in judged if each.event.message.event == "delete"}):
        return list(judged)
    others = parked.events_of(connection, ids) + [replace(w.event, late=True) for w in waiting]
    posts = {parked.position(each): each for each in others if each.message.event == "post"}
    merged: list[Judged] = []
    for each in judged:
        if each.event.message.event == "delete":
            overtaken = [at for at, post in posts.items() if _overtakes(each.event, post)]
            merged += [Judged(posts.pop(at)) for at in overtaken]
        merged.append(each)
    return merged


def update_parked(
    connection: Connection,
    committed: Sequence[Event],
    waiting: Sequence[Fetched],
    heavy: Collection[str],
) -> None:
    """Park the waiting events, and drop the parked events that are now committed.

    A waiting event has a `heavy` picture, or else a slow address.
    """
    for each in waiting:
        heavy_sha256 = next((sha for sha in each.hashes if sha in heavy), None)
        had = [got if isinstance(got, bytes) else None for got in each.pictures or ()]
        downloaded = had if each.event.pictures != each.pictures and any(had) else None
        parked.park(connection, each.event, heavy_sha256, downloaded)
    parked.finish(connection, [event for event in committed if event.late])


def _overtakes(delete: Event, post: Event) -> bool:
    cursor = replace(admit(None, delete)[1], early_delete=False)
    return post.id == delete.id and not admit(cursor, post)[0]
