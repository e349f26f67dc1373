"""Erase posts everywhere, or prune them by age. Only a marker stays of each."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from sqlalchemy import Connection

from memesift_workers.domain.ordering import OrderCursor
from memesift_workers.domain.posts import Gone, Post, Removal
from memesift_workers.domain.verdicts import DELETED
from memesift_workers.retention.content import clear_content
from memesift_workers.retention.sweep import AT_ONCE, sweep
from memesift_workers.store import (
    counts,
    dead_letters,
    decisions,
    early_events,
    feed,
    history,
    inbox,
    outbox,
    parked,
    posts,
    released,
    reports,
    restores,
)
from memesift_workers.store.database import Database
from memesift_workers.store.locks import Lock, lock


def erase(
    database: Database, ids: Sequence[str], post_ids: Sequence[str], authors: Sequence[str]
) -> int:
    """Erase posts by id, `post_id` or author, and return how many were stored or waiting.

    An id that has not arrived still gets its marker.
    """
    with database.begin() as connection:
        named = posts.find(connection, post_ids, authors) | {posts.key_of(id_): id_ for id_ in ids}
        scanned = posts.lock_and_load(connection, [posts.key_of(id_, "scan") for id_ in ids])
        _delete_scanned(connection, scanned)
    with database.begin() as connection:
        early_events.delete_of(connection, post_ids, authors)
        _erase_reporters(connection, authors)
    keys, erased = list(named), len(scanned)
    for start in range(0, len(keys), AT_ONCE):
        with database.begin() as connection:
            erased += _erase(connection, {key: named[key] for key in keys[start : start + AT_ONCE]})
    while True:
        with database.begin() as connection:
            if not sweep(connection):
                return erased


def prune_posts(connection: Connection, days: float) -> int:
    """Prune one page of the posts that are not waiting and have not changed for so many days."""
    if not (old := posts.idle(connection, days, AT_ONCE)):
        return 0
    stored = posts.lock_and_load(connection, old)
    _delete_scanned(connection, {key: post for key, post in stored.items() if old[key] == "scan"})
    idle = {key: post for key, post in stored.items() if old[key] == "stream" and not post.card}
    idle = {key: post for key, post in idle.items() if not post.gone}  # erased meanwhile
    feed.clear_of(connection, [post.id for post in idle.values()])
    clear_content(connection, idle)
    _leave_markers(connection, idle, {key: _marker(post, "pruned") for key, post in idle.items()})
    return len(old)


def _erase(connection: Connection, named: dict[bytes, str]) -> int:
    lock(connection, Lock.RELAYING)  # or a verdict on its way out would land in the feed afterwards
    stored, now = posts.lock_and_load(connection, named), datetime.now(UTC)
    least_revision = restores.least_revision(connection)
    was_waiting = parked.delete_of(connection, named) | inbox.delete_of(connection, named)
    outbox.delete_of(connection, named.values())
    feed.delete_of(connection, named.values())
    markers, notices = {}, []
    for key, id_ in named.items():
        post = stored.get(key) or Post("", DELETED, 0, now, now)
        if post.finding.status != "deleted" or (post.gone == "pruned" and id_):
            post = replace(post, id=id_, finding=DELETED).with_revision(None, now, least_revision)
            notices.append(outbox.verdict_entry(post.verdict()))
        last = post.cursor or OrderCursor(None, 0, [])
        at = max(last.timestamp_ms, time.time_ns() // 10**6)
        cursor = OrderCursor(last.version, at, last.digests)
        markers[key] = _marker(replace(post, cursor=cursor), "erased")
    outbox.add(connection, notices)
    reports.delete_of(connection, named)
    dead_letters.delete_of(connection, named)
    decisions.unlink(connection, named)
    _leave_markers(connection, stored, markers)
    history.delete_of(connection, named)
    return len(was_waiting | {key for key, post in stored.items() if post.gone != "erased"})


def _erase_reporters(connection: Connection, names: Sequence[str]) -> None:
    """Take these people out of the reports that they made, which still count."""
    if names:
        lock(connection, Lock.RELAYING)
        lock(connection, Lock.DECIDING)
        ids = reports.forget_reporters(connection, names)
        feed.forget_reporters(connection, ids, names)


def _marker(post: Post, gone: Gone) -> Post:
    """Return what stays of a post. A pruned post that was removed stays so if it is edited."""
    removal = Removal.of(post.finding, []) if post.finding.action == "remove" else None
    if post.finding.status == "deleted":
        removal = post.held_removal
    return Post(
        *("", DELETED, post.revision, post.decided_at, post.decided_at, post.cursor),
        edition=post.edition + 1,
        held_removal=removal if gone == "pruned" else None,
        gone=gone,
    )


def _leave_markers(
    connection: Connection, stored: dict[bytes, Post], markers: dict[bytes, Post]
) -> None:
    if markers:
        posts.write(connection, stored, markers, "stream")
        released.add(connection, *released.held_by(stored.values()))
        counts.update(connection, [(post, markers[key]) for key, post in stored.items()])


def _delete_scanned(connection: Connection, scanned: dict[bytes, Post]) -> None:
    reports.delete_of(connection, scanned)
    released.add(connection, *released.held_by(scanned.values()))
    posts.delete(connection, scanned)
