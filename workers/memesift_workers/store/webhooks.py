"""The webhooks' subscribers, each with its secret and its cursor in the feed.

`due_at` says when a worker may next take a subscriber. It is the end of the lease while a worker
delivers, and the end of the back-off after a failure.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row

from memesift_core.errors import UserError
from memesift_workers.store.database import sql

_COLUMNS = """id, url, actions, position, failures, added_at, array_remove(
    ARRAY[secret, CASE WHEN old_secret_until > now() THEN old_secret END], NULL) AS secrets"""
_ADD = """
    INSERT INTO webhooks (url, actions, secret, added_by, position)
    VALUES (:url, CAST(:actions AS text[]), :secret, :who, :position) RETURNING id"""
_TAKE = """
    UPDATE webhooks SET lease = :lease, due_at = now() + :length WHERE id = ANY(ARRAY(
        SELECT id FROM webhooks WHERE due_at <= now() AND position < (SELECT max(id) FROM feed)
        FOR UPDATE SKIP LOCKED
    )) RETURNING id"""
_ADVANCE = f"""
    UPDATE webhooks SET position = greatest(position, :position), due_at = now() + :length,
        failures = CASE WHEN :position > position THEN 0 ELSE failures END
    WHERE id = :id AND lease = :lease RETURNING {_COLUMNS}"""
_BACK_OFF = """
    UPDATE webhooks SET position = :position - 1, failures = failures + 1, last_failure = :cause,
        lease = NULL, due_at = now() + :wait
    WHERE id = :id AND lease = :lease"""
_RELEASE = """
    UPDATE webhooks SET lease = NULL, due_at = now(), failures = 0
    WHERE id = :id AND lease = :lease"""
_ROTATE = """
    UPDATE webhooks SET secret = :secret, old_secret = secret, old_secret_until = now() + :overlap
    WHERE id = :id RETURNING id"""
# After a failure the cursor stands just before the verdict that failed.
_SKIP = """
    UPDATE webhooks SET position = position + 1, failures = 0, lease = NULL, due_at = now()
    WHERE id = :id AND failures > 0"""
_LISTED = """
    SELECT id, url, actions, failures, CASE WHEN failures > 0 THEN last_failure END, coalesce((
        SELECT CAST(extract(epoch FROM clock_timestamp() - created_at) AS float) FROM feed
        WHERE feed.id > position ORDER BY feed.id LIMIT 1
    ), 0) FROM webhooks ORDER BY id"""


@dataclass(frozen=True)
class Subscriber:
    """What a delivery needs."""

    id: int
    url: str = field(repr=False)
    actions: list[str]
    """The filter. It is empty for a subscriber that gets every verdict."""
    position: int
    """The last position of the feed that the subscriber has taken, or does not need."""
    failures: int
    added_at: datetime
    secrets: list[str] = field(repr=False)
    """The secret, and for a while after a rotation, the one before it."""


class Progress(NamedTuple):
    """How a subscriber is keeping up."""

    id: int
    url: str
    actions: list[str]
    failures: int
    """The number of attempts in a row that have failed."""
    last_failure: str | None
    age_seconds: float
    """The age of the oldest verdict that the cursor has not passed, or 0."""


def add(
    connection: Connection, url: str, actions: Collection[str], secret: str, who: str, position: int
) -> int:
    values = {"url": url, "actions": list(actions), "secret": secret, "who": who}
    return sql(connection, _ADD, position=position, **values).scalar_one()


def get(connection: Connection, number: int) -> Subscriber:
    row = _one(connection, f"SELECT {_COLUMNS} FROM webhooks WHERE id = :id", number)
    return Subscriber(**row._asdict())


def remove(connection: Connection, number: int) -> None:
    _one(connection, "DELETE FROM webhooks WHERE id = :id RETURNING id", number)


def set_url(connection: Connection, number: int, url: str) -> None:
    _one(connection, "UPDATE webhooks SET url = :url WHERE id = :id RETURNING id", number, url=url)


def set_secret(connection: Connection, number: int, secret: str, overlap: timedelta) -> None:
    _one(connection, _ROTATE, number, secret=secret, overlap=overlap)


def skip(connection: Connection, number: int) -> bool:
    """Move the cursor past the verdict that is failing, and tell whether there was one."""
    return bool(sql(connection, _SKIP, id=number).rowcount)


def listed(connection: Connection) -> list[Progress]:
    """Return every subscriber's progress. A database that is not yet migrated has none."""
    if not sql(connection, "SELECT to_regclass('webhooks')").scalar():
        return []
    return [Progress(*row) for row in sql(connection, _LISTED)]


def slowest_position(connection: Connection) -> int | None:
    return sql(connection, "SELECT min(position) FROM webhooks").scalar()


def take_due(connection: Connection, lease: str, length: timedelta) -> list[int]:
    """Lease every subscriber that is due and has verdicts waiting, and return their numbers."""
    return list(sql(connection, _TAKE, lease=lease, length=length).scalars())


def advance(
    connection: Connection, number: int, lease: str, position: int, length: timedelta
) -> Subscriber | None:
    """Move a cursor forwards and renew its lease. Return None if the lease is no longer ours."""
    values = {"id": number, "lease": lease, "position": position, "length": length}
    row = sql(connection, _ADVANCE, **values).first()
    return Subscriber(**row._asdict()) if row else None


def back_off(
    connection: Connection, number: int, lease: str, position: int, cause: str, wait: timedelta
) -> None:
    """Record that the verdict at a position was not taken, and give up the lease."""
    sql(connection, _BACK_OFF, id=number, lease=lease, position=position, cause=cause, wait=wait)


def release(connection: Connection, number: int, lease: str) -> None:
    """Give up the lease of a subscriber that has caught up."""
    sql(connection, _RELEASE, id=number, lease=lease)


def _one(connection: Connection, statement: str, number: int, **values: Any) -> Row:
    if not (row := sql(connection, statement, id=number, **values).first()):
        raise UserError(f"There is no webhook {number}. `memesift webhooks list` numbers them.")
    return row
