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
from memesift_workers.store import counts, outbox, posts
from memesift_workers.store.database import Database, Lock, lock, sql

_FIND = """
    SELECT key, id FROM items WHERE origin = 'stream' AND post_id = ANY(:posts)
    UNION SELECT key, id FROM items WHERE author_key = ANY(:authors)
    UNION SELECT item_key, '' FROM parked WHERE author_key = ANY(:authors)"""
# A decision on a group stands for its other copies, without what it said of this post.
_UNLINK = """
    INSERT INTO released SELECT analysis_id FROM rulings
    WHERE item_key = ANY(:keys) AND analysis_id IS NOT NULL;
    UPDATE rulings SET analysis_id = NULL, note = NULL, labels = NULL WHERE item_key = ANY(:keys);
    DELETE FROM parked WHERE item_key = ANY(:keys);
    DELETE FROM outbox WHERE key = ANY(:ids);
    DELETE FROM feed WHERE key = ANY(:ids)"""
_TRACES = """
    DELETE FROM reports WHERE item_key = ANY(:keys);
    DELETE FROM dead_letters WHERE item_key = ANY(:keys)"""
_OLD = """
    SELECT key, origin FROM items WHERE origin IN ('stream', 'scan') AND card IS NULL
        AND first_seen_at < now() - :days * interval '1 day'
        AND decided_at < now() - :days * interval '1 day'
    ORDER BY first_seen_at LIMIT :n"""


def erase(
    database: Database, ids: Sequence[str], post_ids: Sequence[str], authors: Sequence[str]
) -> int:
    """Gives the count of pictures that were stored. An id that was not still gets its marker."""
    with database.begin() as connection:
        wanted = {"posts": list(post_ids), "authors": [posts.author_key(each) for each in authors]}
        found = sorted((bytes(key), id_) for key, id_ in sql(connection, _FIND, **wanted))
        named = dict(found) | {posts.key_of(id_): id_ for id_ in ids}
        scanned = posts.lock_and_load(connection, [posts.key_of(id_, "scan") for id_ in ids])
        _drop_scanned(connection, scanned)
    keys, erased = list(named), len(scanned)
    for start in range(0, len(keys), AT_ONCE):
        with database.begin() as connection:
            erased += _erase(connection, {key: named[key] for key in keys[start : start + AT_ONCE]})
    while True:
        with database.begin() as connection:
            if not sweep(connection):
                return erased


def prune_posts(connection: Connection, days: float) -> int:
    """One short round, of posts that are not waiting and have not changed for so long."""
    old = {bytes(key): origin for key, origin in sql(connection, _OLD, days=days, n=AT_ONCE)}
    stored = posts.lock_and_load(connection, old) if old else {}
    _drop_scanned(connection, {key: item for key, item in stored.items() if old[key] == "scan"})
    idle = {key: item for key, item in stored.items() if old[key] == "stream" and not item.card}
    markers = {key: _marker(item, "pruned") for key, item in idle.items()}
    # The hours keep their tallies, which are all that trends need.
    untallied = [(item.with_finding(labels=None), markers[key]) for key, item in idle.items()]
    _leave(connection, idle, markers, untallied)
    return len(old)


def _erase(connection: Connection, named: dict[bytes, str]) -> int:
    lock(connection, Lock.RELAYING)  # or a verdict on its way out would land in the feed afterwards
    stored, now = posts.lock_and_load(connection, named), datetime.now(UTC)
    sql(connection, _UNLINK, keys=list(named), ids=list(named.values()))
    markers, notices = {}, []
    for key, id_ in named.items():
        item = stored.get(key) or Post("", DELETED, 0, now, now)
        if item.finding.status != "deleted" or (item.gone == "pruned" and id_):
            item = replace(
                item, id=id_, finding=DELETED, revision=item.revision + 1, decided_at=now
            )
            notices.append(outbox.verdict_entry(item.verdict()))
        last = item.cursor or OrderCursor(None, 0, [])
        at = max(last.timestamp_ms, time.time_ns() // 10**6)
        markers[key] = _marker(
            replace(item, cursor=OrderCursor(last.version, at, last.digests)), "erased"
        )
    outbox.add(connection, notices)
    _leave(connection, stored, markers, [(item, markers[key]) for key, item in stored.items()])
    return sum(item.gone != "erased" for item in stored.values())


def _marker(item: Post, gone: Gone) -> Post:
    times = (item.decided_at, item.decided_at)
    return Post(
        "", DELETED, item.revision, *times, item.cursor, edition=item.edition + 1, gone=gone
    )


def _leave(
    connection: Connection,
    stored: dict[bytes, Post],
    markers: dict[bytes, Post],
    changes: Sequence[tuple[Post, Post]],
) -> None:
    if markers:
        sql(connection, _TRACES, keys=list(markers))
        posts.write(connection, markers, "stream")
        posts.release(connection, [item.analysis_id for item in stored.values()])
        counts.update(connection, changes)


def _drop_scanned(connection: Connection, scanned: dict[bytes, Post]) -> None:
    sql(connection, f"{_TRACES}; DELETE FROM items WHERE key = ANY(:keys)", keys=list(scanned))
    posts.release(connection, [item.analysis_id for item in scanned.values()])
