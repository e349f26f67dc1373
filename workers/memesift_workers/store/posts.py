"""Lock, load and save items."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Literal, get_args

from pydantic_core import to_json
from sqlalchemy import Connection, Row, select

from memesift_workers.domain.events import as_time
from memesift_workers.domain.ordering import OrderCursor
from memesift_workers.domain.policy.facts import Context
from memesift_workers.domain.policy.policy import Fired
from memesift_workers.domain.posts import BankMatch, Gone, Post
from memesift_workers.domain.verdicts import Finding
from memesift_workers.store import counts
from memesift_workers.store.database import Lock, lock, sql
from memesift_workers.store.tables import items

Origin = Literal["stream", "scan"]

_PLAIN = (
    "id",
    "revision",
    "decided_at",
    "first_seen_at",
    "text",
    "analysis_id",
    "edition",
    "audit",
)
_REPLACED = [each.name for each in items.c if each.name not in ("key", "author_key")]
# An author's key outlives a delete, so that erasing the author finds what is left.
_UPSERT = f"""
    INSERT INTO items SELECT * FROM json_populate_recordset(CAST(NULL AS items), :rows)
    ON CONFLICT (key) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _REPLACED)},
        author_key = CASE WHEN excluded.origin <> 'erased'
            THEN coalesce(excluded.author_key, items.author_key) END"""


def key_of(id_: str, origin: Origin = "stream") -> bytes:
    return hashlib.sha256(f"{origin}:{id_}".encode()).digest()


def author_key(author: str | None) -> bytes | None:
    return None if author is None else hashlib.sha256(author.encode()).digest()


def markers(connection: Connection, keys: Collection[bytes]) -> dict[bytes, Post]:
    gone = select(items).where(items.c.key.in_(keys), items.c.origin.in_(get_args(Gone)))
    return {row.key: as_post(row) for row in connection.execute(gone)}


def lock_and_load(connection: Connection, keys: Collection[bytes]) -> dict[bytes, Post]:
    """Rows that do not exist yet need locking too. Sorted locks cannot deadlock."""
    lock(connection, Lock.DECIDING, shared=True)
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
        fired=tuple(Fired(**each) for each in row.fired or ()),
        banks=tuple(BankMatch(**each) for each in row.banks or ()),
        open_reports=tuple(row.open_reports),
        card=row.card,
        urgency=row.urgency,
        gone=None if row.origin in get_args(Origin) else row.origin,
    )


def save(
    connection: Connection,
    stored: Mapping[bytes, Post],
    current: Mapping[bytes, Post],
    origin: Origin,
) -> None:
    """Write what has changed since `stored` was loaded, and keep the counts in step."""
    placed = {key: _placed(key, item, origin) for key, item in current.items()}
    if changed := {key: item for key, item in placed.items() if item != stored.get(key)}:
        write(connection, changed, origin)
        if origin == "stream":
            counts.update(connection, [(stored.get(key), item) for key, item in changed.items()])


def write(connection: Connection, changed: Mapping[bytes, Post], origin: Origin) -> None:
    rows = [_row(key, item, origin) for key, item in changed.items()]
    sql(connection, _UPSERT, rows=to_json(rows).decode())


def release(connection: Connection, analyses: Collection[int | None]) -> None:
    """Have them swept away, unless something else needs them."""
    if ids := list(filter(None, analyses)):
        sql(connection, "INSERT INTO released SELECT unnest(:ids)", ids=ids)


def _placed(key: bytes, item: Post, origin: Origin) -> Post:
    if item.card and origin == "scan":
        return replace(item, card=None)
    return replace(item, card=f"post-{key.hex()}") if item.card == "own" else item


def _row(key: bytes, item: Post, origin: Origin) -> dict[str, Any]:
    return item.finding.model_dump() | {
        **{name: getattr(item, name) for name in (*_PLAIN, "card", "urgency")},
        "key": _as_bytea(key),
        "origin": item.gone or origin,
        "author_key": _as_bytea(author_key(item.finding.author)),
        "mark": item.cursor and vars(item.cursor),
        "context": item.context and item.context.model_dump(exclude_defaults=True),
        "fired": [each.model_dump(exclude_defaults=True) for each in item.fired] or None,
        "banks": [each.model_dump(mode="json") for each in item.banks] or None,
        "open_reports": list(item.open_reports),
        "created_time": as_time(item.finding.created_at),
    }


def _as_bytea(value: bytes | None) -> str | None:
    return f"\\x{value.hex()}" if value else None
