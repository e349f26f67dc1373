"""Search with a picture, which is looked at and not stored."""

import hashlib
from collections.abc import Sequence

from sqlalchemy import Row

from memesift_core.errors import Rejected, UserError
from memesift_workers.ingest.analyze import examine
from memesift_workers.ingest.judges import Judges
from memesift_workers.ingest.pipeline import Pipeline
from memesift_workers.store.queries import search


def search_by_picture(pipeline: Pipeline, data: bytes, limit: int, scanned: bool) -> Sequence[Row]:
    """Raises `UserError` for a picture that cannot be read, and `Outage`."""
    sha = hashlib.sha256(data).hexdigest()
    models = Judges(pipeline.analyzer, pipeline.analyzer.describe())
    [seen] = (each[sha] for each in examine({sha: data}, models, pipeline.readers) if each)
    if isinstance(seen, Rejected):
        raise UserError(seen.message)
    with pipeline.database.begin() as connection:
        return search.by_picture(connection, sha, seen, models.manifest, limit, scanned)
