"""The verdicts that have been published, in order, for webhooks and for platforms that poll."""

from collections.abc import Collection

from sqlalchemy import Connection

from memesift_workers.domain.verdicts import Verdict
from memesift_workers.store.database import sql

# Matches a verdict, as JSON in `value`, that says that its post is deleted.
IS_DELETION = """value LIKE '%"status":"deleted"%' AND CAST(value AS json)->>'status' = 'deleted'"""

_REWRITE = """
    UPDATE feed SET value = given.value FROM unnest(:positions, :values) AS given (id, value)
    WHERE feed.id = given.id"""
_NAMING_REPORTERS = """
    SELECT id, value FROM {} WHERE key = ANY(:ids) AND value LIKE '%"reporter":"%' """
_BEFORE_DELETION = f"""
    SELECT id, value FROM feed JOIN (
        SELECT key, max(id) AS deleted_at FROM feed WHERE id = ANY(:positions) AND {IS_DELETION}
        GROUP BY key
    ) AS deletions USING (key) WHERE id < deleted_at"""
_EXPIRE = """
    DELETE FROM feed WHERE id IN (
        SELECT id FROM feed
        WHERE created_at < now() - :days * interval '1 day' AND (:up_to IS NULL OR id <= :up_to)
        LIMIT :n
    )"""


def after(connection: Connection, position: int, limit: int) -> list[tuple[int, str]]:
    """Return the next verdicts as JSON, each with its position."""
    query = "SELECT id, value FROM feed WHERE id > :after ORDER BY id LIMIT :limit"
    return [(row.id, row.value) for row in sql(connection, query, after=position, limit=limit)]


def end(connection: Connection) -> int:
    """Return a position after which only the verdicts that are published from now on follow."""
    return sql(connection, "SELECT coalesce(max(id), 0) FROM feed").scalar_one()


def clear_deleted(connection: Connection, positions: Collection[int]) -> None:
    """Take the content out of the earlier verdicts of the posts that these positions delete."""
    _clear(connection, dict(sql(connection, _BEFORE_DELETION, positions=list(positions)).all()))


def clear_of(connection: Connection, ids: Collection[str]) -> None:
    """Take the content out of these posts' verdicts."""
    query = "SELECT id, value FROM feed WHERE key = ANY(:ids)"
    _clear(connection, dict(sql(connection, query, ids=list(ids)).all()))


def forget_reporters(connection: Connection, ids: Collection[str], names: Collection[str]) -> None:
    """Take these reporters out of these posts' verdicts, published or still in the outbox."""
    for table in ("outbox", "feed"):
        for id_, value in sql(connection, _NAMING_REPORTERS.format(table), ids=list(ids)).all():
            verdict = Verdict.model_validate_json(value)
            for each in verdict.reports:
                if each.reporter in names:
                    each.reporter = each.meta = None
            statement = f"UPDATE {table} SET value = :value WHERE id = :id"
            sql(connection, statement, id=id_, value=verdict.model_dump_json())


def delete_of(connection: Connection, ids: Collection[str]) -> None:
    """Delete these posts' verdicts, apart from those that announce a delete."""
    statement = f"DELETE FROM feed WHERE key = ANY(:ids) AND NOT ({IS_DELETION})"
    sql(connection, statement, ids=list(ids))


def expire(connection: Connection, days: float, limit: int, up_to: int | None = None) -> int:
    """Delete some verdicts that are over `days` old, but none after the position `up_to`."""
    return sql(connection, _EXPIRE, days=days, n=limit, up_to=up_to).rowcount


def _clear(connection: Connection, values: dict[int, str]) -> None:
    if values:
        cleared = [Verdict.model_validate_json(each).without_content() for each in values.values()]
        texts = [each.model_dump_json() for each in cleared]
        sql(connection, _REWRITE, positions=list(values), values=texts)
