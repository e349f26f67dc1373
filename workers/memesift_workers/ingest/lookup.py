"""The step "seen before?": find the stored posts, and the pictures whose very bytes are known."""

from collections.abc import Collection, Iterable

from memesift_models.bundles.manifest import Manifest
from memesift_workers import metrics
from memesift_workers.domain.analyses import Analysis
from memesift_workers.domain.events import Event
from memesift_workers.domain.posts import Post
from memesift_workers.store import analyses, posts, previews
from memesift_workers.store.database import Database
from memesift_workers.store.posts import Origin


def look_up(
    database: Database, shas: Collection[str], reader: str, manifest: Manifest
) -> tuple[dict[str, Analysis], set[str]]:
    """Return the stored analyses of these files, and those of them whose preview has expired."""
    with metrics.STEP_SECONDS.labels("lookup").time(), database.begin() as connection:
        stored = analyses.find(connection, shas, reader, manifest.version)
        return stored, previews.lacking(connection, stored)


def stored_posts(database: Database, events: Iterable[Event], origin: Origin) -> dict[str, Post]:
    """Return the posts that these events name, by id, as they stand before any lock is taken."""
    ids = {posts.key_of(event.id, origin): event.id for event in events}
    with database.begin() as connection:
        return {ids[key]: post for key, post in posts.load(connection, ids).items()}
