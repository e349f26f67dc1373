"""Store dead letters: rejected messages, with their payloads, which can be sent again."""

import json
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, Row
from sqlalchemy.dialects.postgresql import insert

from memesift_workers.domain.events import Event
from memesift_workers.domain.topic_names import DEAD
from memesift_workers.domain.verdicts import Error
from memesift_workers.store import outbox
from memesift_workers.store.database import delete_older, sql
from memesift_workers.store.tables import dead_letters

# A dead letter must not be replayed if a later message for its post has come. Either it is the
# message in force, or it was refused and is newer than the message in force.
_STILL_REJECTED = """(
    status = 'rejected' AND mark->'digests'->>-1 = left(encode(sha256(value), 'hex'), 32)
    OR CAST(mark->>'timestamp_ms' AS bigint) < letter.timestamp_ms
) AND NOT EXISTS (
    SELECT FROM dead_letters AS later
    WHERE later.item_key = letter.item_key AND later.id > letter.id AND later.value <> letter.value
        AND CAST(later.error->>'retryable' AS boolean)
)"""
_LETTERS = "dead_letters AS letter JOIN items ON items.key = item_key"
_FILTER = "(:code = '' OR letter.error->>'code' = :code) AND (:post = '' OR item_id = :post)"
_CAUSES = f"""
    SELECT letter.error->>'code' AS code, count(*),
        count(*) FILTER (WHERE {_STILL_REJECTED}) AS standing,
        max(letter.created_at) AS last, min(letter.error->>'message') AS message
    FROM {_LETTERS} GROUP BY 1 ORDER BY 2 DESC"""
_LIST = f"""
    SELECT item_id, letter.error, letter.created_at FROM {_LETTERS} WHERE {_FILTER}
    ORDER BY letter.id DESC LIMIT :limit"""
_REPLAYABLE = f"""
    SELECT letter.id, item_id, value,
        greatest(CAST(mark->>'timestamp_ms' AS bigint), letter.timestamp_ms) AS timestamp_ms
    FROM {_LETTERS} WHERE letter.id > :after AND letter.id <= :last AND {_FILTER}
        AND {_STILL_REJECTED}
        AND (:everything OR CAST(letter.error->>'retryable' AS boolean))
    ORDER BY letter.id LIMIT 16"""


def add(
    connection: Connection, key: bytes, event: Event, error: Error
) -> outbox.OutboxEntry | None:
    """Store a rejected message, and return its notice for `memes.dead`, which has no payload.

    Returns None for a redelivery, which is already stored.
    """
    record = event.record
    row = vars(record) | {"item_key": key, "item_id": event.id, "error": error.model_dump()}
    statement = insert(dead_letters).on_conflict_do_nothing().returning(dead_letters.c.id)
    if connection.scalar(statement, row) is None:
        return None
    position = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
    notice = {"schema": 1, "id": event.id, **position, "error": row["error"]}
    return outbox.OutboxEntry(DEAD, event.id, json.dumps(notice))


def by_cause(connection: Connection) -> Sequence[Row]:
    """Count the dead letters of each error code, and how many of them are still rejected."""
    return sql(connection, _CAUSES).all()


def listed(connection: Connection, code: str, post: str, limit: int) -> Sequence[Row]:
    """Return the newest dead letters. An empty `code` or `post` matches all."""
    return sql(connection, _LIST, code=code, post=post, limit=limit).all()


def newest(connection: Connection) -> int:
    """Return the id of the newest dead letter, or 0 if there is none."""
    return sql(connection, "SELECT coalesce(max(id), 0) FROM dead_letters").scalar_one()


def replayable(
    connection: Connection, code: str, post: str, everything: bool, after: int, last: int
) -> Sequence[Row]:
    """Return the next few dead letters to replay, with ids above `after` and up to `last`.

    Only those with a retryable error are returned, unless `everything` is true.
    """
    chosen = {"code": code, "post": post, "everything": everything}
    return sql(connection, _REPLAYABLE, **chosen, after=after, last=last).all()


def forget(connection: Connection, ids: Sequence[int]) -> None:
    sql(connection, "DELETE FROM dead_letters WHERE id = ANY(:ids)", ids=list(ids))


def delete_of(connection: Connection, keys: Collection[bytes]) -> None:
    sql(connection, "DELETE FROM dead_letters WHERE item_key = ANY(:keys)", keys=list(keys))


def expire(connection: Connection, days: float, limit: int) -> int:
    return delete_older(connection, "dead_letters", days, limit)
