"""Set slow and heavy events aside with their batch's commit, and take back those that are done."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from memesift_workers.domain.apply_event import Judgement
from memesift_workers.domain.events import Event
from memesift_workers.domain.ordering import admit
from memesift_workers.ingest.fetch import Fetched
from memesift_workers.store import parked

Judged = tuple[Event, Judgement | None]


def with_overtaken_posts(
    connection: Connection, judged: Sequence[Judged], waiting: Sequence[Fetched]
) -> list[Judged]:
    """Put before each delete the waiting posts that it overtakes, which then need no reading.

    Otherwise the delete would seem to have come early, and would take the id's next post instead.
    `waiting` holds the events that this batch sets aside.
    """
    if not (ids := {event.id for event, _ in judged if event.message.event == "delete"}):
        return list(judged)
    others = parked.events_of(connection, ids) + [replace(w.event, late=True) for w in waiting]
    posts = {parked.position(each): each for each in others if each.message.event == "post"}
    merged: list[Judged] = []
    for event, judgement in judged:
        if event.message.event == "delete":
            overtaken = [at for at, post in posts.items() if _overtakes(event, post)]
            merged += [(posts.pop(at), None) for at in overtaken]
        merged.append((event, judgement))
    return merged


def update_parked(
    connection: Connection, committed: Sequence[Event], waiting: Sequence[Fetched]
) -> None:
    """Park the waiting events, and drop the parked events that are now committed.

    A waiting event that has its picture is heavy. One that lacks it has a slow address.
    """
    for each in waiting:
        heavy_sha256 = None if each.picture is None else each.sha256
        downloaded = each.picture if each.event.picture is None else None
        parked.park(connection, each.event, heavy_sha256, downloaded)
    parked.finish(connection, [event for event in committed if event.late])


def _overtakes(delete: Event, post: Event) -> bool:
    cursor = replace(admit(None, delete)[1], early_delete=False)
    return post.id == delete.id and not admit(cursor, post)[0]
