import time
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from sqlalchemy import Connection

from memesift.connect import opened, this_home
from memesift.options import write
from memesift_core.errors import Outage, UserError
from memesift_core.settings import Settings
from memesift_models.bundles.bundle import ServingConfig
from memesift_workers.moderation.evaluator import Rulebook
from memesift_workers.store import retrainings
from memesift_workers.store.database import Database

if TYPE_CHECKING:
    from memesift_trainer.retraining.run import Result

_LOOK_SECONDS = 30


def retrain_once(out: Path | None, only_if_due: bool) -> None:
    home = this_home()
    with opened(home) as database:
        result = _run(database, home.settings, only_if_due)
    if result is None and only_if_due:
        print("No retrain is due.")
        return
    if result is None:
        raise UserError("Another retrain is running.")
    if result.report:
        write(
            out or home.folder("reports") / f"retrain-{time.strftime('%Y%m%d-%H%M%S')}.html",
            result.report,
        )
    raise typer.Exit(result.outcome == "failed")


def retrain_on_schedule() -> None:
    """Never returns. Any number of these may run: they take turns."""
    settings = this_home().settings
    with closing(Database(settings.database_url)) as database:
        while True:
            time.sleep(min(_LOOK_SECONDS, 3600 * settings.retrain_hours or _LOOK_SECONDS))
            with suppress(Outage):
                database.migrate()
                with database.begin() as connection:
                    due = _is_due(connection, settings)
                if due:
                    _run(database, settings, only_if_due=True)


def _is_due(connection: Connection, settings: Settings) -> bool:
    hours = settings.retrain_hours
    return hours > 0 and retrainings.is_due(connection, hours, settings.retrain_decisions)


def _run(database: Database, settings: Settings, only_if_due: bool) -> "Result | None":
    from memesift_trainer.retraining.run import (
        retrain,  # not held in memory while idle
        take_turn,  # not held in memory while idle
    )

    with database.begin() as connection:
        if not take_turn(connection) or (only_if_due and not _is_due(connection, settings)):
            return None
        removes = Rulebook.open(settings).policy.refresh(connection).removes_on_a_score
        result = retrain(
            connection,
            ServingConfig.from_settings(settings),
            settings.promote_despite_removals or not removes,
        )
    print(f"{result.outcome.replace('_', ' ').capitalize()}. {result.summary}", flush=True)
    return result
