"""The step "seen before?": find the pictures whose very bytes have been analysed already."""

from collections.abc import Collection

from memesift_models.bundles.manifest import Manifest
from memesift_workers import metrics
from memesift_workers.domain.analyses import Analysis
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store import analyses, previews
from memesift_workers.store.database import Database


def look_up(
    database: Database, rulebook: Rulebook, shas: Collection[str], reader: str, manifest: Manifest
) -> tuple[dict[str, Analysis], set[str]]:
    """Return the stored analyses of these files, and those of them that need a new preview.

    A match on a sealed bank needs none, so its reposts are never decoded.
    """
    with metrics.STEP_SECONDS.labels("lookup").time(), database.begin() as connection:
        stored = analyses.find(connection, shas, reader, manifest.version)
        if not (lacking := {stored[sha].id: sha for sha in previews.lacking(connection, stored)}):
            return stored, set()
        banks = rulebook.banks.refresh(connection)
        return stored, {
            lacking[id_]
            for id_, _, hashes in analyses.groups_and_hashes(connection, lacking)
            if not any(match.sealed for match in banks.match(hashes))
        }
