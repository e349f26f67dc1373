"""Analyses and text groups that posts have let go of, for `retention/sweep.py` to check."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection

from memesift_workers.domain.posts import Post
from memesift_workers.store.database import sql

_ADD = """
    INSERT INTO released
    SELECT * FROM unnest(CAST(:analyses AS bigint[]), CAST(:groups AS bigint[]))"""
_TAKE = """
    DELETE FROM released WHERE ctid = ANY(ARRAY(SELECT ctid FROM released LIMIT :n))
    RETURNING analysis_id, text_group"""


def add(
    connection: Connection, analyses: Collection[int], text_groups: Collection[int] = ()
) -> None:
    if analyses or text_groups:
        sql(connection, _ADD, analyses=list(analyses), groups=list(text_groups))


def held_by(posts: Iterable[Post]) -> tuple[set[int], set[int]]:
    """Return the analyses and the text groups of these posts."""
    analyses, text_groups = set(), set()
    for post in posts:
        analyses |= post.analysis_ids
        text_groups |= post.copy_groups if post.is_text_only else set()
    return analyses, text_groups


def is_empty(connection: Connection) -> bool:
    return sql(connection, "SELECT 1 FROM released LIMIT 1").first() is None


def take(connection: Connection, count: int) -> tuple[list[int], list[int]]:
    """Take some rows off the table, and return their analyses and their text groups."""
    rows = sql(connection, _TAKE, n=count).all()
    return [row[0] for row in rows if row[0]], [row[1] for row in rows if row[1]]
