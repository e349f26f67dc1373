"""Search with a picture, which is analysed and matched but not stored."""

import hashlib
from collections.abc import Sequence

from sqlalchemy import Row

from memesift_core.errors import Rejected, UserError
from memesift_workers.ingest.analyze import analyze
from memesift_workers.ingest.group import find_match
from memesift_workers.ingest.pipeline import Pipeline
from memesift_workers.ingest.readers import read_one
from memesift_workers.store import analyses
from memesift_workers.store.queries import search


def search_by_picture(pipeline: Pipeline, data: bytes, limit: int, scanned: bool) -> Sequence[Row]:
    """Find a picture's copies, variants and family. Raises `UserError`, `Outage` and `TooHeavy`."""
    sha, judges = hashlib.sha256(data).hexdigest(), pipeline.judges()
    manifest = judges.manifest
    decoded = read_one(pipeline.readers, data, manifest.side)
    analysis = analyze({sha: decoded}, judges)[sha]
    if isinstance(analysis, Rejected):
        raise UserError(analysis.message)
    if analysis.blank:
        return []
    with pipeline.database.begin() as connection:
        member = analysis.member(sha, manifest)
        match = find_match(connection, member, manifest.thresholds, {sha: analysis.preview})
        if stored := analyses.memberships(connection, [sha]).get(sha):
            match = match._replace(copy_group=stored.copy_group, family=stored.family)
        return search.by_match(connection, match, member.vector, manifest, limit, scanned)
