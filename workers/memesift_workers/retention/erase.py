"""Erase posts everywhere, or prune them by age. Only a marker stays of each."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from sqlalchemy import Connection

from memesift_workers.domain.ordering import OrderCursor
from memesift_workers.domain.posts import Gone, Post
from memesift_workers.domain.verdicts import DELETED
from memesift_workers.retention.sweep import AT_ONCE, sweep
from memesift_workers.store import (
    counts,
    dead_letters,
    decisions,
    feed,
    outbox,
    parked,
    posts,
    released,
    reports,
)
from memesift_workers.store.database import Database
from memesift_workers.store.locks import Lock, lock


def erase(
    database: Database, ids: Sequence[str], post_ids: Sequence[str], authors: Sequence[str]
) -> int:
    """Erase posts by id, `post_id` or author, and return how many were stored.

    An id that has not arrived still gets its marker.
    """
    with database.begin() as connection:
        named = posts.find(connection, post_ids, authors) | {posts.key_of(id_): id_ for id_ in ids}
        scanned = posts.lock_and_load(connection, [posts.key_of(id_, "scan") for id_ in ids])
        _delete_scanned(connection, scanned)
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
    old = posts.idle(connection, days, AT_ONCE)
    stored = posts.lock_and_load(connection, old) if old else {}
    _delete_scanned(connection, {key: post for key, post in stored.items() if old[key] == "scan"})
    idle = {key: post for key, post in stored.items() if old[key] == "stream" and not post.card}
    markers = {key: _marker(post, "pruned") for key, post in idle.items()}
    # The hours keep their tallies, which are all that trends need.
    untallied = [(post.with_finding(labels=None), markers[key]) for key, post in idle.items()]
    _leave_markers(connection, idle, markers, untallied)
    return len(old)


def _erase(connection: Connection, named: dict[bytes, str]) -> int:
    lock(connection, Lock.RELAYING)  # or a verdict on its way out would land in the feed afterwards
    stored, now = posts.lock_and_load(connection, named), datetime.now(UTC)
    decisions.unlink(connection, named)
    parked.delete_of(connection, named)
    outbox.delete_of(connection, named.values())
    feed.delete_of(connection, named.values())
    markers, notices = {}, []
    for key, id_ in named.items():
        post = stored.get(key) or Post("", DELETED, 0, now, now)
        if post.finding.status != "deleted" or (post.gone == "pruned" and id_):
            post = replace(
                post, id=id_, finding=DELETED, revision=post.revision + 1, decided_at=now
            )
            notices.append(outbox.verdict_entry(post.verdict()))
        last = post.cursor or OrderCursor(None, 0, [])
        at = max(last.timestamp_ms, time.time_ns() // 10**6)
        cursor = OrderCursor(last.version, at, last.digests)
        markers[key] = _marker(replace(post, cursor=cursor), "erased")
    outbox.add(connection, notices)
    changes = [(post, markers[key]) for key, post in stored.items()]
    _leave_markers(connection, stored, markers, changes)
    return sum(post.gone != "erased" for post in stored.values())


def _marker(post: Post, gone: Gone) -> Post:
    times = (post.decided_at, post.decided_at)
    return Post(
        "", DELETED, post.revision, *times, post.cursor, edition=post.edition + 1, gone=gone
    )


def _leave_markers(
    connection: Connection,
    stored: dict[bytes, Post],
    markers: dict[bytes, Post],
    changes: Sequence[tuple[Post, Post]],
) -> None:
    if markers:
        _delete_traces(connection, list(markers), stored)
        posts.write(connection, markers, "stream")
        counts.update(connection, changes)


def _delete_scanned(connection: Connection, scanned: dict[bytes, Post]) -> None:
    _delete_traces(connection, list(scanned), scanned)
    posts.delete(connection, scanned)


def _delete_traces(connection: Connection, keys: list[bytes], stored: dict[bytes, Post]) -> None:
    reports.delete_of(connection, keys)
    dead_letters.delete_of(connection, keys)
    released.add(connection, [post.analysis_id for post in stored.values()])
