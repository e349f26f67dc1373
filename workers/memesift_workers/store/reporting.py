"""What a report reads: each file that was posted in a time range, or scanned."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from memesift_models.errors import UserError
from memesift_workers.store import items
from memesift_workers.store.bulk import as_vector
from memesift_workers.store.database import sql

_POSTS = """
    SELECT id, coalesce(created_time, first_seen_at), coalesce(copy_group, -analysis_id),
        analysis_id,
        action <> 'allow', labels->'emotion'->>'label'
    FROM items WHERE status = 'ok' AND {}"""
_MEMES = """
    SELECT id, image_sha256, caption,
        (SELECT jsonb_object_agg(key, value->'label') FROM jsonb_each(labels)) AS labels
    FROM analyses WHERE id = ANY(:ids)"""


class Post(NamedTuple):
    id: str
    time: datetime
    group: int
    analysis: int
    flagged: bool
    emotion: str | None


class Meme(NamedTuple):
    image_sha256: str
    caption: str
    labels: dict[str, str]


def of_range(connection: Connection, since: datetime, until: datetime) -> list[Post]:
    where = "origin = 'stream' AND first_seen_at >= :since AND first_seen_at < :until"
    posts = [Post(*row) for row in sql(connection, _POSTS.format(where), since=since, until=until)]
    return _some(posts, "No memes were judged on the stream in that time.")


def of_files(connection: Connection, paths: Sequence[str]) -> list[Post]:
    """A scanned file's time is when it was last changed."""
    keys = [items.key_of(path, "scan") for path in paths]
    posts = [Post(*row) for row in sql(connection, _POSTS.format("key = ANY(:keys)"), keys=keys)]
    dated = [
        post._replace(time=datetime.fromtimestamp(os.path.getmtime(post.id), UTC))
        if os.path.exists(post.id)
        else post
        for post in posts
    ]
    return _some(dated, "None of those pictures could be read.")


def memes(connection: Connection, analyses: Sequence[int]) -> dict[int, Meme]:
    return {id_: Meme(*rest) for id_, *rest in sql(connection, _MEMES, ids=list(analyses))}


def picture_vectors(connection: Connection, analyses: Sequence[int]) -> np.ndarray:
    statement = (
        "SELECT id, fingerprint, halfvec_send(picture_vector) FROM analyses WHERE id = ANY(:ids)"
    )
    rows = sql(connection, statement, ids=list(analyses)).all()
    if len({row.fingerprint for row in rows}) > 1:
        raise UserError(
            "Those memes were seen by different picture encoders. Choose a shorter time."
        )
    by_id = {id_: as_vector(raw) for id_, _, raw in rows}
    return np.array([by_id[each] for each in analyses], np.float32)


def _some(posts: list[Post], otherwise: str) -> list[Post]:
    if not posts:
        raise UserError(otherwise)
    return posts
