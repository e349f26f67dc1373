"""Finish, beside the stream, the repairs that a migration has listed."""

import time
from contextlib import suppress

from memesift_core.errors import Outage
from memesift_core.settings import Settings
from memesift_models.bundles.bundle import ServingConfig
from memesift_workers.ingest.regroup import regroup
from memesift_workers.store.database import Database

_BUSY_SECONDS, _IDLE_SECONDS = 0.05, 60


def regroup_stored(database: Database, settings: Settings) -> None:
    """Check the listed groups a page at a time, for ever. Once they are done it only sleeps."""
    thresholds = ServingConfig.from_settings(settings).bundles()[0].manifest.thresholds
    while True:
        checked = 0
        with suppress(Outage), database.begin() as connection:
            checked = regroup(connection, thresholds)
        time.sleep(_BUSY_SECONDS if checked else _IDLE_SECONDS)
