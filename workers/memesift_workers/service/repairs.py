"""Finish, beside the stream, the repairs that a migration has listed."""

import time
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import Connection

from memesift_core.errors import Outage
from memesift_core.settings import Settings
from memesift_models.bundles.bundle import ServingConfig
from memesift_workers.ingest.regroup import regroup
from memesift_workers.moderation.search_backlog import index_backlog
from memesift_workers.store.database import Database

_BUSY_SECONDS, _IDLE_SECONDS = 0.05, 60


def regroup_stored(database: Database, settings: Settings) -> None:
    thresholds = ServingConfig.from_settings(settings).bundles()[0].manifest.thresholds
    _repair(database, lambda connection: regroup(connection, thresholds))


def index_stored(database: Database) -> None:
    _repair(database, index_backlog)


def _repair(database: Database, one_page: Callable[[Connection], int]) -> None:
    """Work through what is listed a page at a time, for ever. Once that is done it only sleeps."""
    while True:
        done = 0
        with suppress(Outage), database.begin() as connection:
            done = one_page(connection)
        time.sleep(_BUSY_SECONDS if done else _IDLE_SECONDS)
