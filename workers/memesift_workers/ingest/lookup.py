"""The step "seen before?": find the pictures whose very bytes have been analysed already."""

from collections.abc import Collection

from memesift_models.bundles.manifest import Manifest
from memesift_workers import metrics
from memesift_workers.domain.analyses import Analysis
from memesift_workers.store import analyses, previews
from memesift_workers.store.database import Database


def look_up(
    database: Database, shas: Collection[str], reader: str, manifest: Manifest
) -> tuple[dict[str, Analysis], set[str]]:
    """Return the stored analyses of these files, and those of them whose preview has expired."""
    with metrics.STEP_SECONDS.labels("lookup").time(), database.begin() as connection:
        stored = analyses.find(connection, shas, reader, manifest.version)
        return stored, previews.lacking(connection, stored)
