"""What stands around a post: its author's record, and where its wave has been posted.

Each query reads a bounded number of rows, however much an author or a wave has posted.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, Row

from memesift_workers.store import history
from memesift_workers.store.database import sql
from memesift_workers.store.posts import digest_of

MOST_COUNTED = 1_000

_OF_AUTHOR = "FROM items WHERE author_key = :author AND origin = 'stream'"
_RECORD = f"""
    SELECT count(*) AS posts, count(card) AS waiting,
        (SELECT min(first_seen_at) {_OF_AUTHOR}) AS first_seen_at
    FROM (SELECT card {_OF_AUTHOR} ORDER BY first_seen_at DESC LIMIT :most) AS newest"""
_POSTS = f"""
    SELECT items.*, is_sealed(items), NULL AS image, coalesce(nullif(caption, ''), text) AS words
    {_OF_AUTHOR} AND (first_seen_at, key) < (:at, :key) AND (action <> 'allow' OR NOT :flagged)
    ORDER BY first_seen_at DESC, key DESC LIMIT :limit"""
# This hops through an index from each value of a column to the next.
_DISTINCT = """
    WITH RECURSIVE hops (value) AS (
        SELECT min({column}) FROM items WHERE {among}
        UNION ALL
        SELECT (SELECT min({column}) FROM items WHERE {among} AND {column} > value) FROM hops
        WHERE value IS NOT NULL
    ) SELECT value FROM hops WHERE value IS NOT NULL LIMIT :limit"""
_CHANNELS = f"""
    ({_DISTINCT.format(column="channel", among="copy_group = :group AND origin = 'stream'")})
    UNION SELECT channel FROM (
        SELECT item_key FROM post_pictures WHERE copy_group = :group LIMIT 200
    ) AS some_ JOIN items ON key = item_key WHERE origin = 'stream' AND channel IS NOT NULL
    ORDER BY 1 LIMIT :limit"""
_LANGUAGES = _DISTINCT.format(column="language", among="card IS NOT NULL")


class AuthorRecord(NamedTuple):
    """An author's counts, each of which stops at `MOST_COUNTED`."""

    posts: int
    waiting: int
    first_seen_at: datetime | None
    removals: int


def author_record(connection: Connection, name: str) -> AuthorRecord:
    counted = sql(connection, _RECORD, author=digest_of(name), most=MOST_COUNTED).one()
    return AuthorRecord(**counted._asdict(), removals=history.strikes(connection, [name])[name])


def posts_by(
    connection: Connection, name: str, at: datetime, key: bytes, flagged: bool, limit: int
) -> Sequence[Row]:
    """Return an author's posts, newest first, from before the one with the time `at` and `key`."""
    values = {"at": at, "key": key, "flagged": flagged, "limit": limit}
    return sql(connection, _POSTS, author=digest_of(name), **values).all()


def channels_of(connection: Connection, copy_group: int, limit: int) -> Sequence[str]:
    return sql(connection, _CHANNELS, group=copy_group, limit=limit).scalars().all()


def waiting_languages(connection: Connection) -> Sequence[str]:
    return sql(connection, _LANGUAGES, limit=200).scalars().all()
