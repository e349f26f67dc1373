"""Messages that name a `post_id`, kept for the posts that they may have overtaken.

A post's pictures can lie in several partitions, so such a message can come before some of them.
"""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import insert

from memesift_workers.domain.events import Event, KafkaRecord
from memesift_workers.domain.messages import Message
from memesift_workers.domain.ordering import EARLY_DELETE_MS
from memesift_workers.store.database import delete_older, sql
from memesift_workers.store.locks import LOCK_SPACE
from memesift_workers.store.posts import digest_of
from memesift_workers.store.tables import early_events

_DAYS = EARLY_DELETE_MS / 86_400_000
_LOCK = f"""
    SELECT CASE WHEN alone THEN pg_advisory_xact_lock({LOCK_SPACE + 1}, n)
        ELSE pg_advisory_xact_lock_shared({LOCK_SPACE + 1}, n) END
    FROM unnest(CAST(:locks AS integer[]), :alone) AS wanted (n, alone)"""
_WAITING = """
    SELECT * FROM early_events
    WHERE post_key = ANY(:posts) AND created_at > now() - :days * interval '1 day' ORDER BY id"""
_DELETE = """
    DELETE FROM early_events
    WHERE NOT is_delete AND (
        post_key = ANY(CAST(:posts AS bytea[])) OR reporter = ANY(CAST(:reporters AS text[]))
    )"""


def lock(connection: Connection, post_ids: Mapping[str, bool]) -> None:
    """Lock these `post_id`s, each alone if its value is true and else shared.

    A post and a message for its `post_id` then cannot both miss the other.
    """
    locks: dict[int, bool] = {}
    for post_id, alone in post_ids.items():
        number = int.from_bytes((digest_of(post_id) or b"")[:4], signed=True)
        locks[number] = alone or locks.get(number, False)
    sql(connection, _LOCK, locks=sorted(locks), alone=[locks[each] for each in sorted(locks)])


def add(connection: Connection, event: Event, found_posts: bool) -> None:
    message = event.message
    if message.event == "delete":  # it ends the reports, and keeps nothing of its own post
        ended = "DELETE FROM early_events WHERE post_key = :post AND NOT is_delete"
        sql(connection, ended, post=digest_of(message.post_id))
        message = Message(event="delete", post_id=message.post_id, version=message.version)
    row = {
        name: getattr(event.record, name)
        for name in ("topic", "partition", "offset", "timestamp_ms")
    }
    row |= {"post_key": digest_of(message.post_id), "found_posts": found_posts}
    row |= {"is_delete": message.event == "delete", "reporter": message.reporter}
    row |= {
        "digest": event.digest,
        "message": message.model_dump(exclude={"post_id"}, exclude_none=True),
    }
    connection.execute(insert(early_events).on_conflict_do_nothing(), row)


def waiting(connection: Connection, post_ids: Collection[str]) -> list[tuple[Event, bool]]:
    """Return the messages for these `post_id`s, each with whether it had found any post."""
    names = {digest_of(each): each for each in post_ids}
    return [
        (
            Event(
                "",
                KafkaRecord(row.topic, row.partition, row.offset, row.timestamp_ms, None, None),
                Message(**row.message, post_id=names[bytes(row.post_key)]),
                row.digest,
            ),
            row.found_posts,
        )
        for row in sql(connection, _WAITING, posts=list(names), days=_DAYS)
    ]


def delete_of(
    connection: Connection, post_ids: Collection[str], reporters: Collection[str]
) -> None:
    """Delete the reports on these `post_id`s, and those that these people made."""
    sql(connection, _DELETE, posts=list(map(digest_of, post_ids)), reporters=list(reporters))


def expire(connection: Connection, limit: int) -> int:
    return delete_older(connection, "early_events", _DAYS, limit)
