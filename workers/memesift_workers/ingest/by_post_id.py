"""Turn a delete, a report or an appeal that names a `post_id` into one for each of its ids."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from sqlalchemy import Connection

from memesift_core.errors import Rejected
from memesift_workers.domain.events import Event
from memesift_workers.domain.verdicts import Verdict, rejected
from memesift_workers.ingest.judged import Judged
from memesift_workers.store import early_events, posts

MOST_IDS = 200

_UNKNOWN = Rejected(
    "unknown_id",
    "No post with this `post_id` has arrived. The message applies to any that comes within a day.",
)
_TOO_MANY = Rejected(
    "too_large", f"Over {MOST_IDS} ids have this `post_id`. Name each by its `id`."
)


def expand(connection: Connection, judged: Sequence[Judged]) -> tuple[list[Judged], list[Verdict]]:
    """Return the batch with an id in every event, and the answers to those that found no post.

    A new post is joined by the messages for its `post_id` that overtook it.
    """
    named: dict[str, bool] = defaultdict(bool)
    for each in judged:
        if post_id := each.event.message.post_id:
            named[post_id] |= each.event.names_post_id
    if not named:
        return list(judged), []
    early_events.lock(connection, named)
    early = early_events.waiting(connection, named)
    expanded: list[Judged] = []
    answers = []
    for each in judged:
        event = each.event
        if not event.names_post_id:
            expanded += _with_early_events(connection, each, early, expanded)
            continue
        ids = _ids_of(connection, event, expanded)
        if len(ids) > MOST_IDS:
            answers.append(_answer(event, _TOO_MANY))
            continue
        if event.message.event == "delete" or not ids:
            early_events.add(connection, event, found_posts=bool(ids))
            early = early_events.waiting(connection, named)
        if event.record.key and not ids:  # the key may be the id of a post that is still to come
            ids = [event.id]
        expanded += [Judged(replace(event, id=id_)) for id_ in ids]
        answers += [] if ids else [_answer(event, _UNKNOWN)]
    return expanded, answers


def _ids_of(connection: Connection, event: Event, earlier: Sequence[Judged]) -> list[str]:
    post_id = event.message.post_id or ""
    in_batch = [
        e.event.id for e in earlier if e.judgement and e.judgement.finding.post_id == post_id
    ]
    stored = posts.ids_with_post_id(connection, post_id, MOST_IDS + 1)
    keyed = [event.id] if event.record.key and _is_known(connection, event.id, earlier) else []
    return list(dict.fromkeys([*stored, *in_batch, *keyed]))


def _with_early_events(
    connection: Connection,
    post: Judged,
    early: Sequence[tuple[Event, bool]],
    earlier: Sequence[Judged],
) -> list[Judged]:
    event = post.event
    its = [pair for pair in early if pair[0].message.post_id == event.message.post_id]
    if not (its and post.judgement) or _is_known(connection, event.id, earlier):
        return [post]
    before: list[Judged] = []
    after: list[Judged] = []
    for each, found_posts in its:
        # A delete that found nothing came early. For one that found posts, the timestamps decide.
        came_early = each.message.event == "delete" and not found_posts
        (before if came_early else after).append(Judged(replace(each, id=event.id)))
    return [*before, post, *after]


def _is_known(connection: Connection, id_: str, earlier: Sequence[Judged]) -> bool:
    in_batch = any(each.event.id == id_ for each in earlier)
    return in_batch or bool(posts.load(connection, [posts.key_of(id_)]))


def _answer(event: Event, error: Rejected) -> Verdict:
    """Build an answer that is not stored. Its revision is 0, so no platform applies it."""
    finding = rejected(error, post_id=event.message.post_id)
    return Verdict(id=event.id, revision=0, decided_at=datetime.now(UTC), **dict(finding))
