"""Query the posts, groups and totals that the console's pages show."""

from collections.abc import Sequence

from sqlalchemy import Connection, Row

from memesift_workers.store.database import sql
from memesift_workers.store.queries.tiles import TILE_COLUMNS, one_post_showing

_POST = """
    SELECT items.*, coalesce(size, 1) AS size, is_sealed(items), last_decided_at(items)
    FROM items LEFT JOIN group_counts USING (copy_group)
    WHERE key = :key AND origin = 'stream'"""
# A file has an analysis for each reader and bundle. The first that has a post stands for it.
_FILES = f"""
    SELECT {TILE_COLUMNS}, file.id AS file FROM analyses AS file
    {one_post_showing("analysis_id = file.id AND origin = 'stream'")}
    WHERE file.copy_group = :group AND file.id > :after AND (
        SELECT true FROM analyses AS earlier JOIN shown_pictures AS its ON analysis_id = earlier.id
        WHERE earlier.image_sha256 = file.image_sha256 AND earlier.id < file.id
            AND earlier.copy_group = :group AND its.origin = 'stream' LIMIT 1
    ) IS NULL ORDER BY file.id LIMIT :limit"""
_GROUPS = f"""
    SELECT {TILE_COLUMNS}, size, flagged, growth FROM ({{}}) AS chosen
    {one_post_showing("copy_group = chosen.copy_group AND origin = 'stream'")}
    ORDER BY {{}} DESC"""
_LARGEST = "SELECT * FROM meme_groups WHERE size > 1 ORDER BY size DESC LIMIT :limit"
_GROWING = """SELECT * FROM (
        SELECT * FROM meme_groups WHERE size > 1 AND last_seen_at > now() - interval '3 hours'
        ORDER BY last_seen_at DESC LIMIT 5000
    ) AS recent WHERE growth > 1 ORDER BY growth DESC LIMIT :limit"""


def post(connection: Connection, key: bytes) -> Row | None:
    return sql(connection, _POST, key=key).first()


def files_of(connection: Connection, copy_group: int, after: int, limit: int) -> Sequence[Row]:
    """Return one post for each distinct file in a copy group, after the `file` given."""
    return sql(connection, _FILES, group=copy_group, after=after, limit=limit).all()


def largest(connection: Connection, limit: int) -> Sequence[Row]:
    """Return one post from each of the largest copy groups."""
    return sql(connection, _GROUPS.format(_LARGEST, "size"), limit=limit).all()


def growing(connection: Connection, limit: int) -> Sequence[Row]:
    """Return one post from each of the fastest-growing copy groups of the last three hours."""
    return sql(connection, _GROUPS.format(_GROWING, "growth"), limit=limit).all()
