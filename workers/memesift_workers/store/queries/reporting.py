"""Query the data for a report on the posts of a time range, or on scanned files.

Call `gather_range` or `gather_files` first. They fill a temporary table, which the other functions
read and which lasts until the transaction ends.
"""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, Row

from memesift_core.errors import UserError
from memesift_workers.store import posts
from memesift_workers.store.bulk import as_vector
from memesift_workers.store.database import sql

_GATHER = """
    SET LOCAL work_mem = '64MB';
    CREATE TEMPORARY TABLE reported ON COMMIT DROP AS
    {}"""
# The stream's posts count from the history, so a deleted one counts too, without its picture.
# One that could not be read is in no group.
_RANGE = """
    SELECT coalesce(counted.created_time, counted.first_seen_at) AS time,
        CASE WHEN counted.status = 'ok'
            THEN coalesce(counted.copy_group, -analysis_id, -counted.id) END AS copies, analysis_id,
        counted.action <> 'allow' AS flagged, emotion
    FROM counted_verdicts AS counted JOIN items ON items.key = item_key
    WHERE counted.first_seen_at >= :since AND counted.first_seen_at < :until"""
_FILES = """
    SELECT coalesce(changed, first_seen_at) AS time, coalesce(copy_group, -analysis_id) AS copies,
        analysis_id, action <> 'allow' AS flagged, labels->'emotion'->>'label' AS emotion
    FROM unnest(CAST(:keys AS bytea[]), CAST(:times AS timestamptz[])) AS file (key, changed)
    JOIN items USING (key) WHERE status = 'ok'"""
_TOTALS = """
    SELECT count(*) AS posts, count(*) FILTER (WHERE flagged) AS flagged,
        count(DISTINCT copies) AS groups, min(time) AS start, max(time) AS end
    FROM reported"""
_REGROUP = """
    UPDATE reported SET copies = chain FROM unnest(:analyses, :chains) AS given (id, chain)
    WHERE analysis_id = id"""
_LEADING = """
    WITH leading_ AS (
        SELECT copies, count(*) AS size, count(*) FILTER (WHERE time >= :recent) AS growth,
            count(*) FILTER (WHERE flagged) AS flagged
        FROM reported WHERE copies IS NOT NULL
        GROUP BY copies ORDER BY {0} DESC, copies LIMIT :limit
    )
    SELECT size, growth, leading_.flagged,
        (array_agg(DISTINCT analysis_id ORDER BY analysis_id))[1 \\: :files] AS analyses
    FROM leading_ JOIN reported USING (copies) WHERE {0} > 1
    GROUP BY copies, size, growth, leading_.flagged ORDER BY {0} DESC, copies"""
_EMOTIONS = """SELECT date_bin(:step, time, :start), emotion, count(*)
    FROM reported WHERE emotion IS NOT NULL GROUP BY 1, 2"""
_SAMPLE = """SELECT min(analysis_id) FROM reported WHERE analysis_id IS NOT NULL
    GROUP BY copies ORDER BY hashint8(copies) LIMIT :most"""
_MEMES = """
    SELECT image_sha256, caption,
        (SELECT coalesce(jsonb_object_agg(key, value->'label'), '{}') FROM jsonb_each(labels))
    FROM analyses WHERE id = ANY(:ids) ORDER BY id"""
_VECTORS = """SELECT id, fingerprint, halfvec_send(picture_vector) AS vector FROM analyses
    WHERE id IN (SELECT analysis_id FROM reported) ORDER BY id"""


class Meme(NamedTuple):
    """A picture's hash, with its caption and predicted labels."""

    image_sha256: str
    caption: str
    labels: dict[str, str]


def gather_range(connection: Connection, since: datetime, until: datetime) -> None:
    """Select the stream's posts of a time range. Raises `UserError` if there are none."""
    gathering = _GATHER.format(_RANGE)
    if not sql(connection, gathering, since=since, until=until).rowcount:
        raise UserError("No memes were judged on the stream in that time.")


def gather_files(connection: Connection, paths: Sequence[str]) -> None:
    """Select scanned files, dated by modification time. Raises `UserError` if none was read."""
    times = {posts.key_of(path, "scan"): _changed_at(path) for path in paths}
    gathering = _GATHER.format(_FILES)
    if not sql(connection, gathering, keys=list(times), times=list(times.values())).rowcount:
        raise UserError("None of those pictures could be read.")


def totals(connection: Connection) -> Row:
    return sql(connection, _TOTALS).one()


def count_files(connection: Connection) -> int:
    return sql(connection, "SELECT count(DISTINCT analysis_id) FROM reported").scalar_one()


def regroup(connection: Connection, chains: Mapping[int, int]) -> None:
    """Reassign the report's posts to the groups that `chains` gives for their analysis ids."""
    sql(connection, _REGROUP, analyses=list(chains), chains=list(chains.values()))


def leading(
    connection: Connection, by: str, recent: datetime, limit: int, files: int
) -> Sequence[Row]:
    """Return the top groups by `size` or `growth`, each with its first few files' `analyses`."""
    return sql(connection, _LEADING.format(by), recent=recent, limit=limit, files=files).all()


def emotions(
    connection: Connection, start: datetime, step: timedelta
) -> Counter[tuple[datetime, str]]:
    """Count the posts of each emotion in each step of time."""
    rows = sql(connection, _EMOTIONS, start=start, step=step)
    return Counter({(time, emotion): count for time, emotion, count in rows})


def one_of_each_group(connection: Connection, most: int) -> list[Meme]:
    """Return one meme from each group, sampling `most` groups evenly if there are more."""
    return memes(connection, sql(connection, _SAMPLE, most=most).scalars().all())


def memes(connection: Connection, analyses: Sequence[int | None]) -> list[Meme]:
    """Return the memes with these analyses. A deleted post has none, and is left out."""
    return [Meme(*row) for row in sql(connection, _MEMES, ids=list(filter(None, analyses)))]


def picture_vectors(connection: Connection) -> tuple[list[int], np.ndarray]:
    """Return the ids of the report's analyses, and their picture vectors.

    Raises `UserError` if the vectors come from different encoders, and so cannot be compared.
    """
    rows = sql(connection, _VECTORS).all()
    if len({row.fingerprint for row in rows}) > 1:
        raise UserError(
            "Those memes were seen by different picture encoders. Choose a shorter time."
        )
    return [row.id for row in rows], np.array([as_vector(row.vector) for row in rows])


def _changed_at(path: str) -> datetime | None:
    return datetime.fromtimestamp(os.path.getmtime(path), UTC) if os.path.exists(path) else None
