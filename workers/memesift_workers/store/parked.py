"""Hold messages whose picture is slow to fetch, so that they do not block their partition."""

from collections.abc import Collection, Sequence
from dataclasses import fields

from sqlalchemy import Connection

from memesift_workers.domain.events import Event, KafkaRecord
from memesift_workers.store import posts
from memesift_workers.store.database import sql

_LEASE_SECONDS = 60
_COLUMNS = ", ".join(f'"{field.name}"' for field in fields(KafkaRecord))
_PARK = f"""
    INSERT INTO parked (item_key, author_key, post_key, {_COLUMNS})
    VALUES (:item, :author, :post, {", ".join(f":{field.name}" for field in fields(KafkaRecord))})
    ON CONFLICT DO NOTHING"""
_TAKE = f"""
    UPDATE parked SET taken_until = now() + :seconds * interval '1 second' WHERE id IN (
        SELECT id FROM parked WHERE taken_until <= now() ORDER BY id LIMIT :n FOR UPDATE SKIP LOCKED
    ) RETURNING id, {_COLUMNS}"""


def park(connection: Connection, events: Sequence[Event]) -> None:
    """Store events for later, under keys by which erasing a post or an author finds them."""
    for event in events:
        owners = {"item": posts.key_of(event.id), "author": posts.digest_of(event.message.author)}
        owners["post"] = posts.digest_of(event.message.post_id)
        sql(connection, _PARK, **vars(event.record), **owners)


def take(connection: Connection, most: int) -> dict[int, KafkaRecord]:
    """Lease the oldest parked records, and return them by row id.

    If they are not finished within a minute, another worker may take them too.
    """
    rows = sorted(sql(connection, _TAKE, seconds=_LEASE_SECONDS, n=most).all())
    return {
        id_: KafkaRecord(topic, partition, offset, at, key and bytes(key), bytes(value))
        for id_, topic, partition, offset, at, key, value in rows
    }


def finish(connection: Connection, ids: Sequence[int]) -> None:
    sql(connection, "DELETE FROM parked WHERE id = ANY(:ids)", ids=list(ids))


def count(connection: Connection) -> int:
    return sql(connection, "SELECT count(*) FROM parked").scalar_one()


def delete_of(connection: Connection, keys: Collection[bytes]) -> set[bytes]:
    """Delete these posts' parked messages, and return the keys that had any."""
    statement = "DELETE FROM parked WHERE item_key = ANY(:keys) RETURNING item_key"
    return set(map(bytes, sql(connection, statement, keys=list(keys)).scalars()))
