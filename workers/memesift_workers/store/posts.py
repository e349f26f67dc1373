"""Lock, load and save posts, which are the rows of the `items` table."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, get_args

from pydantic_core import to_json
from sqlalchemy import Connection, Row, select

from memesift_workers.domain.messages import as_time
from memesift_workers.domain.ordering import OrderCursor
from memesift_workers.domain.policy.facts import Context, Facts
from memesift_workers.domain.policy.policy import Fired
from memesift_workers.domain.posts import OWN_CARD, BankMatch, PictureState, Post, Removal
from memesift_workers.domain.verdicts import Finding, ReportOutcome
from memesift_workers.store import counts, search_index
from memesift_workers.store.bulk import as_bytea
from memesift_workers.store.database import sql
from memesift_workers.store.locks import Lock, lock
from memesift_workers.store.tables import items

Origin = Literal["stream", "scan"]

# The fields of a `Post` that are stored as they are.
_PLAIN = (
    *("id", "revision", "decided_at", "first_seen_at", "text", "analysis_id", "edition"),
    *("audit", "card", "urgency"),
)
# These hashes outlive a delete, so that erasing by author or by `post_id` finds what is left.
_OWNERS = ("author_key", "post_key")
_CHANGES = [
    *(f"{c.name} = excluded.{c.name}" for c in items.c if c.name not in ("key", *_OWNERS)),
    *(
        f"{name} = CASE WHEN excluded.origin <> 'erased' "
        f"THEN coalesce(excluded.{name}, items.{name}) END"
        for name in _OWNERS
    ),
]
_UPSERT = f"""
    INSERT INTO items SELECT * FROM json_populate_recordset(CAST(NULL AS items), :rows)
    ON CONFLICT (key) DO UPDATE SET {", ".join(_CHANGES)}"""
_UNLIST_PICTURES = "DELETE FROM post_pictures WHERE item_key = ANY(:keys)"
_LIST_PICTURES = """
    INSERT INTO post_pictures
    SELECT key, nth - 1, CAST(picture->>'analysis_id' AS bigint),
        CAST(image->>'copy_group' AS bigint), image->>'image_sha256'
    FROM items, ROWS FROM (jsonb_array_elements(pictures), jsonb_array_elements(images))
        WITH ORDINALITY AS listed (picture, image, nth)
    WHERE key = ANY(:keys) AND picture->>'analysis_id' IS NOT NULL"""
# A deleted post has kept only the hash of its `post_id`.
_WITH_POST_ID = """
    SELECT id FROM items WHERE post_key = :post AND origin = 'stream'
        AND (post_id IS NOT NULL OR status = 'deleted')
    ORDER BY first_seen_at, id LIMIT :n"""
_FIND = """
    SELECT key, id FROM items WHERE origin <> 'scan' AND post_key = ANY(:posts)
    UNION SELECT key, id FROM items WHERE author_key = ANY(:authors)
    UNION SELECT item_key, '' FROM parked
    WHERE author_key = ANY(:authors) OR post_key = ANY(:posts)
    UNION SELECT item_key, '' FROM inbox
    WHERE item_key IS NOT NULL AND (author_key = ANY(:authors) OR post_key = ANY(:posts))"""
_IDLE = """
    SELECT key, origin FROM items WHERE origin IN ('stream', 'scan') AND card IS NULL
        AND first_seen_at < now() - :days * interval '1 day'
        AND decided_at < now() - :days * interval '1 day'
    ORDER BY first_seen_at LIMIT :n"""
_PAGE = """
    SELECT first_seen_at, key, array_remove(
        analysis_id || ARRAY(SELECT analysis_id FROM post_pictures WHERE item_key = key), NULL
    ) AS analyses FROM items
    WHERE first_seen_at >= :at AND (first_seen_at, key) > (:at, :key) AND first_seen_at < :until
        AND origin = 'stream' AND status = 'ok'
    ORDER BY first_seen_at, key LIMIT :n"""


def key_of(id_: str, origin: Origin = "stream") -> bytes:
    return hashlib.sha256(f"{origin}:{id_}".encode()).digest()


def digest_of(name: str | None) -> bytes | None:
    """Return the hash under which an author or a `post_id` is kept after a delete."""
    return None if name is None else hashlib.sha256(name.encode()).digest()


def lock_and_load(connection: Connection, keys: Collection[bytes]) -> dict[bytes, Post]:
    """Lock these keys, even those that have no row yet, and return the posts that are stored."""
    lock(connection, Lock.DECIDING, shared=True)
    # Locks that every transaction takes in the same order cannot deadlock.
    locks = sorted(int.from_bytes(key[:8], signed=True) for key in keys)
    locking = "SELECT pg_advisory_xact_lock(n) FROM unnest(CAST(:locks AS bigint[])) AS n"
    sql(connection, locking, locks=locks)
    return load(connection, keys)


def load(connection: Connection, keys: Collection[bytes]) -> dict[bytes, Post]:
    rows = connection.execute(select(items).where(items.c.key.in_(keys)))
    return {row.key: as_post(row) for row in rows}


def as_post(row: Row) -> Post:
    return Post(
        **{name: getattr(row, name) for name in _PLAIN},
        finding=Finding.model_validate(row, from_attributes=True),
        cursor=row.mark and OrderCursor(**row.mark),
        context=None if row.context is None else Context(**row.context),
        fired=fired_of(row),
        banks=tuple(BankMatch(**each) for each in row.banks or ()),
        open_reports=tuple(row.open_reports),
        held_removal=row.held_removal and Removal(**row.held_removal),
        gone=None if row.origin in get_args(Origin) else row.origin,
        pictures=tuple(PictureState(**each) for each in row.pictures or ()),
        answered_reports=tuple(ReportOutcome(**each) for each in row.answered_reports or ()),
    )


def fired_of(row: Row) -> tuple[Fired, ...]:
    return tuple(Fired(**each) for each in row.fired or ())


def facts_of(row: Row) -> list[Facts]:
    """Return the facts of each of a readable post's parts. It is quicker than `as_post`."""
    if row.pictures:
        return [part.facts() for part in as_post(row).parts() if part.context]
    banks = [each["bank"] for each in row.banks or ()]
    return [Facts.of(Context(**row.context or {}), row, row.text, banks)]


def ids_with_post_id(connection: Connection, post_id: str, limit: int) -> Sequence[str]:
    return sql(connection, _WITH_POST_ID, post=digest_of(post_id), n=limit).scalars().all()


def find(
    connection: Connection, post_ids: Sequence[str], authors: Sequence[str]
) -> dict[bytes, str]:
    """Return the key and id of every post with one of these `post_id`s or authors."""
    wanted = {"posts": list(map(digest_of, post_ids)), "authors": list(map(digest_of, authors))}
    return dict(sorted((bytes(key), id_) for key, id_ in sql(connection, _FIND, **wanted)))


def idle(connection: Connection, days: float, limit: int) -> dict[bytes, Origin]:
    """Return the oldest posts that are not waiting and have not changed for so many days."""
    return {bytes(key): origin for key, origin in sql(connection, _IDLE, days=days, n=limit)}


def page_after(
    connection: Connection, at: datetime, key: bytes, until: datetime, limit: int
) -> Sequence[Row]:
    """Return the next readable posts in the order of their `first_seen_at` and `key`."""
    return sql(connection, _PAGE, at=at, key=key, until=until, n=limit).all()


def count_readable(connection: Connection, since: datetime, until: datetime) -> int:
    """Count the posts that `page_after` would give for a time range. It reads them all."""
    query = """SELECT count(*) FROM items WHERE first_seen_at >= :since AND first_seen_at < :until
        AND origin = 'stream' AND status = 'ok'"""
    return sql(connection, query, since=since, until=until).scalar_one()


def count_showing(connection: Connection, analyses: Collection[int]) -> int:
    """Count the stream's posts that show one of these pictures."""
    query = """SELECT count(DISTINCT item_key) FROM shown_pictures
        WHERE origin = 'stream' AND analysis_id = ANY(CAST(:ids AS bigint[]))"""
    return sql(connection, query, ids=list(analyses)).scalar_one()


def readable_after(connection: Connection, key: bytes, limit: int) -> Sequence[Row]:
    """Return the rows of the stream's next readable posts, in the order of their keys."""
    readable = select(items).filter_by(origin="stream", status="ok").where(items.c.key > key)
    return connection.execute(readable.order_by(items.c.key).limit(limit)).all()


def save(
    connection: Connection,
    stored: Mapping[bytes, Post],
    current: Mapping[bytes, Post],
    origin: Origin,
) -> None:
    """Write what has changed since `stored` was loaded, and keep the counts in step."""
    named = {key: _with_card_id(key, post, origin) for key, post in current.items()}
    if changed := {key: post for key, post in named.items() if post != stored.get(key)}:
        write(connection, stored, changed, origin)
        if origin == "stream":
            counts.update(connection, [(stored.get(key), post) for key, post in changed.items()])


def write(
    connection: Connection,
    stored: Mapping[bytes, Post],
    changed: Mapping[bytes, Post],
    origin: Origin,
) -> None:
    rows = [_row(key, post, origin) for key, post in changed.items()]
    sql(connection, _UPSERT, rows=to_json(rows).decode())
    if keys := [
        key for key, post in changed.items() if _listing(post) != _listing(stored.get(key))
    ]:
        sql(connection, f"{_UNLIST_PICTURES}; {_LIST_PICTURES}", keys=keys)
    search_index.update(connection, stored, changed, origin == "scan")


def delete(connection: Connection, keys: Collection[bytes]) -> None:
    search_index.delete_of(connection, keys)
    sql(connection, "DELETE FROM items WHERE key = ANY(:keys)", keys=list(keys))


def _listing(post: Post | None) -> list[tuple]:
    """Return what `post_pictures` says of a post."""
    parts = post.parts() if post and post.pictures else []
    return [(part.analysis_id, part.finding.copy_group) for part in parts]


def _rule_columns(state: Post | PictureState) -> dict[str, Any]:
    return {
        "analysis_id": state.analysis_id,
        "context": state.context and state.context.model_dump(exclude_defaults=True),
        "fired": [each.model_dump(exclude_defaults=True) for each in state.fired],
        "banks": [each.model_dump(mode="json", exclude_none=True) for each in state.banks],
    }


def _with_card_id(key: bytes, post: Post, origin: Origin) -> Post:
    """Name a post's own card after its key. A scanned file is never queued."""
    if post.card and origin == "scan":
        return replace(post, card=None)
    return replace(post, card=f"post-{key.hex()}") if post.card == OWN_CARD else post


def _row(key: bytes, post: Post, origin: Origin) -> dict[str, Any]:
    return post.finding.model_dump() | {
        **{name: getattr(post, name) for name in _PLAIN},
        "key": as_bytea(key),
        "origin": post.gone or origin,
        "author_key": as_bytea(digest_of(post.finding.author)),
        "post_key": as_bytea(digest_of(post.finding.post_id)),
        "held_removal": post.held_removal,
        "mark": post.cursor and vars(post.cursor),
        **{name: value or None for name, value in _rule_columns(post).items()},
        "pictures": list(map(_rule_columns, post.pictures)) or None,
        "answered_reports": post.answered_reports or None,
        "open_reports": list(post.open_reports),
        "created_time": as_time(post.finding.created_at),
    }
