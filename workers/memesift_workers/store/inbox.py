"""Messages that came over HTTP, and wait for a worker.

Two messages are related if they share an id or a `post_id`. Workers take related messages in order.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection

from memesift_workers.domain.events import Event, KafkaRecord, parse
from memesift_workers.store import posts
from memesift_workers.store.database import sql
from memesift_workers.store.locks import Lock, lock

LEASE_SECONDS = 15
# The inbox is a log with one partition, whose number no partition of Kafka has.
TOPIC, PARTITION = "inbox", -1

_BYTES_AT_ONCE = 32 * 2**20
_LOOK_AHEAD = 2_000
# A message that leaves out the `post_id` still belongs to the one that its stored post has.
_POST_KEY = "coalesce({post}, (SELECT post_key FROM items WHERE items.key = {item}))"
_ADD = f"""
    INSERT INTO inbox (item_key, post_key, author_key, timestamp_ms, key, value)
    SELECT item, {_POST_KEY.format(post="post", item="item")}, author, at, name, value FROM unnest(
        CAST(:item AS bytea[]), CAST(:post AS bytea[]), CAST(:author AS bytea[]), :at, :name, :value
    ) WITH ORDINALITY AS given (item, post, author, at, name, value, nth) ORDER BY nth"""
_HAS_RELATED = f"""
    SELECT EXISTS (
        SELECT FROM inbox
        WHERE item_key = :item OR post_key = {_POST_KEY.format(post=":post", item=":item")}
    )"""
_OLDEST = """
    SELECT id, item_key, post_key, taken_until > clock_timestamp(), length(value) FROM inbox
    ORDER BY id LIMIT :n"""
_LEASE = "UPDATE inbox SET taken_until = clock_timestamp() + :seconds * interval '1 second'"
_BACKLOG = """
    SELECT count(*), coalesce(sum(length(value)), 0),
        coalesce(CAST(extract(epoch FROM now() - min(created_at)) AS float), 0) FROM inbox"""


class Backlog(NamedTuple):
    messages: int
    size: int
    """In bytes."""
    age_seconds: float


def add(connection: Connection, events: Sequence[Event]) -> None:
    """Append events, under keys by which erasing a post or an author finds them."""
    rows = [
        _owners(each) | {"at": each.record.timestamp_ms, "name": each.id.encode()}
        for each in events
    ]
    if rows:
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        sql(connection, _ADD, value=[each.record.value for each in events], **columns)


def has_related(connection: Connection, event: Event) -> bool:
    """Tell whether a message waits that must take effect before this event."""
    return sql(connection, _HAS_RELATED, **_owners(event)).scalar_one()


def take(connection: Connection, most: int) -> dict[int, Event]:
    """Lease the oldest events that wait for no other worker, and return them by row id.

    Unless the lease is renewed within `LEASE_SECONDS`, another worker may take them too.
    """
    lock(connection, Lock.TAKING_INBOX)
    chosen: list[int] = []
    held: set[bytes] = set()
    room = _BYTES_AT_ONCE
    for id_, item_key, post_key, is_taken, size in sql(connection, _OLDEST, n=_LOOK_AHEAD).all():
        keys = {bytes(key) for key in (item_key, post_key) if key}
        if is_taken or keys & held:
            held |= keys
        elif len(chosen) < most and room > 0:
            chosen.append(id_)
            room -= size
    if not chosen:
        return {}
    statement = f"{_LEASE} WHERE id = ANY(:ids) RETURNING id, timestamp_ms, key, value"
    return {
        id_: parse(KafkaRecord(TOPIC, PARTITION, id_, at, bytes(key), bytes(value)))
        for id_, at, key, value in sorted(
            sql(connection, statement, seconds=LEASE_SECONDS, ids=chosen)
        )
    }


def renew(connection: Connection, ids: Collection[int]) -> None:
    free = "SELECT id FROM inbox WHERE id = ANY(:ids) FOR UPDATE SKIP LOCKED"
    sql(connection, f"{_LEASE} WHERE id IN ({free})", seconds=LEASE_SECONDS, ids=list(ids))


def finish(connection: Connection, ids: Collection[int]) -> None:
    sql(connection, "DELETE FROM inbox WHERE id = ANY(:ids)", ids=list(ids))


def delete_of(connection: Connection, keys: Collection[bytes]) -> set[bytes]:
    """Delete these posts' messages, and return the keys that had any."""
    statement = "DELETE FROM inbox WHERE item_key = ANY(:keys) RETURNING item_key"
    return set(map(bytes, sql(connection, statement, keys=list(keys)).scalars()))


def backlog(connection: Connection) -> Backlog:
    return Backlog(*sql(connection, _BACKLOG).one())


def _owners(event: Event) -> dict[str, Any]:
    message = event.message
    return {
        "item": None if event.names_post_id else posts.key_of(event.id),
        "post": posts.digest_of(message.post_id),
        "author": posts.digest_of(message.author if message.event == "post" else None),
    }
