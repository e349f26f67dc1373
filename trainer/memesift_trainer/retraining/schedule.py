"""Decide when to retrain, and see that only one retrain runs at a time."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from memesift_core.errors import Outage
from memesift_core.settings import Settings
from memesift_models.bundles.bundle import ServingConfig
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store import changes, retrain_progress, retrainings
from memesift_workers.store.database import Database
from memesift_workers.store.schema import migrate

if TYPE_CHECKING:
    from memesift_trainer.retraining.run import Result

_POLL_SECONDS = 5


def retrain_now(database: Database, settings: Settings, who: str | None) -> "Result | None":
    """Retrain once for the person `who`, or without one, only if a retrain is due or asked for.

    Return None if none is, or if another retrain is running.
    """

    def announce(step: str) -> None:
        with database.begin() as apart:  # the run's own transaction is unseen until it ends
            retrain_progress.advance(apart, step)

    with database.begin() as connection:
        if not (retrainings.take_turn(connection) and (who or _is_due(connection, settings))):
            return None
        with database.begin() as apart:
            retrain_progress.start(apart, "Reading the decisions")
            if who:
                changes.record(apart, who, "models", "Started a retrain.")
        from memesift_trainer.retraining.run import retrain  # large, so an idle trainer lacks it

        removes = Rulebook.open(settings).policy.refresh(connection).removes_on_a_score
        may_promote = settings.promote_despite_removals or not removes
        result = retrain(connection, ServingConfig.from_settings(settings), may_promote, announce)
        retrain_progress.finish(connection)
        return result


def retrain_on_schedule(database: Database, settings: Settings) -> Iterator["Result"]:
    """Retrain whenever it is due or an admin asks, for ever.

    Any number of processes may run this: they take turns.
    """
    while True:
        time.sleep(min(_POLL_SECONDS, 3600 * settings.retrain_hours or _POLL_SECONDS))
        with suppress(Outage):
            migrate(database)
            with database.begin() as connection:
                due = _is_due(connection, settings)
            if due and (result := retrain_now(database, settings, who=None)):
                yield result


def _is_due(connection: Connection, settings: Settings) -> bool:
    if retrain_progress.is_asked(connection):
        return True
    hours = settings.retrain_hours
    return hours > 0 and retrainings.is_due(connection, hours, settings.retrain_decisions)
