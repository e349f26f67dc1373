"""Hold messages whose picture is slow to fetch or heavy to read, so that they block no others.

A heavy message waits under its file's SHA-256. The others only need fetching or looking up.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import fields, replace
from typing import Literal

from sqlalchemy import Connection, Row

from memesift_workers.domain.events import Event, KafkaRecord, parse
from memesift_workers.store import posts
from memesift_workers.store.database import sql

Kind = Literal["address", "heavy"]

LEASE_SECONDS = 30
_BYTES_AT_ONCE = 32 * 2**20
_COLUMNS = ", ".join(f'"{field.name}"' for field in fields(KafkaRecord))
_POSITION = 'topic, partition, "offset", timestamp_ms'
_PARK = f"""
    INSERT INTO parked (item_key, author_key, post_key, heavy_sha256, downloaded, {_COLUMNS})
    VALUES (:item, :author, :post, :sha, CAST(:downloaded AS bytea[]),
        {", ".join(f":{field.name}" for field in fields(KafkaRecord))})
    ON CONFLICT DO NOTHING"""
_PARK_AGAIN = f"""
    UPDATE parked
    SET heavy_sha256 = :sha, taken_until = now(),
        downloaded = coalesce(CAST(:downloaded AS bytea[]), downloaded)
    WHERE ({_POSITION}) = :position"""
_LEASE = "UPDATE parked SET taken_until = now() + :seconds * interval '1 second'"
_TAKE = {
    "address": """
        SELECT id FROM (
            SELECT id, sum(size) OVER (ORDER BY id) - size AS bytes_before FROM (
                SELECT id, length(value) + coalesce(pg_column_size(downloaded), 0) AS size
                FROM parked
                WHERE heavy_sha256 IS NULL AND taken_until <= now()
                ORDER BY id LIMIT :n FOR UPDATE SKIP LOCKED
            ) AS oldest
        ) AS summed WHERE bytes_before < :bytes""",
    # Only a file's first message is taken, so that no two workers read the same file.
    "heavy": """
        SELECT id FROM parked AS first
        WHERE heavy_sha256 IS NOT NULL AND taken_until <= now() AND NOT EXISTS (
            SELECT FROM parked
            WHERE heavy_sha256 = first.heavy_sha256 AND (id < first.id OR taken_until > now())
        ) ORDER BY id LIMIT :n FOR UPDATE SKIP LOCKED""",
}
_FINISH = f"DELETE FROM parked WHERE ({_POSITION}) IN :positions RETURNING heavy_sha256"
# A file that has a preview has been read, so its other messages need not wait behind heavy ones.
_RELEASE_COPIES = """
    UPDATE parked SET heavy_sha256 = NULL WHERE heavy_sha256 = ANY(:shas)
        AND EXISTS (SELECT FROM previews WHERE image_sha256 = heavy_sha256)"""
_BACKLOG = """
    SELECT CASE WHEN heavy_sha256 IS NULL THEN 'address' ELSE 'heavy' END,
        count(*), extract(epoch FROM now() - min(created_at))
    FROM parked GROUP BY 1"""


def position(event: Event) -> tuple[str, int, int, int]:
    """Return what identifies an event's row."""
    record = event.record
    return record.topic, record.partition, record.offset, record.timestamp_ms


def park(
    connection: Connection,
    event: Event,
    heavy_sha256: str | None,
    downloaded: list[bytes | None] | None,
) -> None:
    """Store an event for later, under keys by which erasing a post or an author finds it.

    An event that was parked before only changes its row, so that one erased meanwhile stays so.
    """
    picture = {"sha": heavy_sha256, "downloaded": downloaded}
    if event.late:
        sql(connection, _PARK_AGAIN, position=position(event), **picture)
    else:
        owners = {"item": posts.key_of(event.id), "author": posts.digest_of(event.message.author)}
        owners["post"] = posts.digest_of(event.message.post_id)
        sql(connection, _PARK, **vars(event.record), **owners, **picture)


def take(connection: Connection, kind: Kind, most: int) -> dict[int, Event]:
    """Lease the oldest events of a kind, and return them by row id.

    Unless the lease is renewed within `LEASE_SECONDS`, another worker may take them too.
    """
    chosen = f"id = ANY(ARRAY({_TAKE[kind]}))"
    statement = f"{_LEASE} WHERE {chosen} RETURNING id, downloaded, {_COLUMNS}"
    return _events(sql(connection, statement, seconds=LEASE_SECONDS, n=most, bytes=_BYTES_AT_ONCE))


def renew(connection: Connection, ids: Collection[int]) -> None:
    """Extend the leases of these rows, but not of those that a commit is changing or has freed."""
    held = "SELECT id FROM parked WHERE id = ANY(:ids) AND taken_until > clock_timestamp()"
    statement = f"{_LEASE} WHERE id IN ({held} FOR UPDATE SKIP LOCKED)"
    sql(connection, statement, seconds=LEASE_SECONDS, ids=list(ids))


def events_of(connection: Connection, ids: Collection[str]) -> list[Event]:
    """Return the parked events of these posts, oldest first."""
    query = f"SELECT id, NULL, {_COLUMNS} FROM parked WHERE item_key = ANY(:keys)"
    return list(_events(sql(connection, query, keys=list(map(posts.key_of, ids)))).values())


def ids_among(connection: Connection, ids: Collection[str]) -> set[str]:
    """Return those of these posts that have a parked message."""
    keys = {posts.key_of(id_): id_ for id_ in ids}
    query = "SELECT item_key FROM parked WHERE item_key = ANY(:keys)"
    return {keys[bytes(key)] for key in sql(connection, query, keys=list(keys)).scalars()}


def finish(connection: Connection, events: Sequence[Event]) -> None:
    """Delete these events, and release the others that waited for the same files to be read."""
    if events:
        finished = sql(connection, _FINISH, positions=tuple(map(position, events)))
        if shas := list(filter(None, finished.scalars())):
            sql(connection, _RELEASE_COPIES, shas=shas)


def backlog(connection: Connection) -> dict[Kind, tuple[int, float]]:
    """Return the number of messages of each kind, and the oldest one's age in seconds."""
    found = {kind: (count, float(age)) for kind, count, age in sql(connection, _BACKLOG)}
    return {"address": (0, 0.0), "heavy": (0, 0.0), **found}


def delete_of(connection: Connection, keys: Collection[bytes]) -> set[bytes]:
    """Delete these posts' parked messages, and return the keys that had any."""
    statement = "DELETE FROM parked WHERE item_key = ANY(:keys) RETURNING item_key"
    return set(map(bytes, sql(connection, statement, keys=list(keys)).scalars()))


def _events(rows: Iterable[Row]) -> dict[int, Event]:
    events = {}
    for id_, downloaded, topic, partition, offset, at, key, value in sorted(rows):
        event = parse(KafkaRecord(topic, partition, offset, at, key and bytes(key), bytes(value)))
        if downloaded and event.pictures:
            pairs = zip(event.pictures, downloaded, strict=True)
            event = replace(
                event, pictures=tuple(bytes(got) if got else given for given, got in pairs)
            )
        events[id_] = replace(event, late=True)
    return events
