"""Read the posts of a period for a spreadsheet, a page at a time."""

from datetime import datetime

from sqlalchemy import Connection, CursorResult

from memesift_models.bundles.manifest import RISKS
from memesift_workers.store.database import sql

_CHOSEN = """FROM items WHERE origin = 'stream' AND status <> 'deleted' AND first_seen_at >= :at
    AND first_seen_at < :end AND (action <> 'allow' OR NOT :flagged)"""
_PAGE = f"""
    SELECT id, post_id, first_seen_at, status, action, source, revision, author, channel,
        coalesce((
            SELECT string_agg(each->>'caption', E'\\n') FROM jsonb_array_elements(images) AS each
        ), caption) AS caption, text,
        {", ".join(f"CAST(risk->>'{name}' AS float) AS {name}" for name in RISKS)},
        labels->'emotion'->>'label' AS emotion, labels->'sentiment'->>'label' AS sentiment,
        (SELECT string_agg(each->>'code', ' ') FROM jsonb_array_elements(reasons) AS each)
            AS reasons,
        copy_group, family, key
    {_CHOSEN} AND (first_seen_at, key) > (:at, :key) ORDER BY first_seen_at, key LIMIT 2000"""


def count(connection: Connection, start: datetime, end: datetime, flagged: bool, most: int) -> int:
    """Count the posts to export, but no more than `most`."""
    query = f"SELECT count(*) FROM (SELECT {_CHOSEN} LIMIT :most) AS chosen"
    return sql(connection, query, at=start, end=end, flagged=flagged, most=most).scalar_one()


def page(
    connection: Connection, at: datetime, key: bytes, end: datetime, flagged: bool
) -> CursorResult:
    """Return the next page of posts, after the post with the time `at` and `key`.

    A row's last column is its key, which the caller needs to ask for the following page.
    """
    return sql(connection, _PAGE, at=at, key=key, end=end, flagged=flagged)
