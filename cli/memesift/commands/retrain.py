"""`memesift retrain`: learn from moderators' decisions, once or on the schedule."""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from memesift.connect import this_home, who
from memesift.options import write
from memesift_core.errors import UserError
from memesift_local.store import opened
from memesift_trainer.retraining import schedule
from memesift_workers.store.database import Database

if TYPE_CHECKING:
    from memesift_trainer.retraining.run import Result


def retrain_once(out: Path | None, only_if_due: bool) -> None:
    home = this_home()
    with opened(home) as database:
        result = schedule.retrain_now(database, home.settings, None if only_if_due else who())
    if result is None and only_if_due:
        print("No retrain is due.")
        return
    if result is None:
        raise UserError("Another retrain is running.")
    _show(result)
    if result.report:
        name = f"retrain-{time.strftime('%Y%m%d-%H%M%S')}.html"
        write(out or home.folder("reports") / name, result.report)
    raise typer.Exit(result.outcome == "failed")


def retrain_on_schedule() -> None:
    settings = this_home().settings
    with closing(Database(settings.database_url)) as database:
        for result in schedule.retrain_on_schedule(database, settings):
            _show(result)


def _show(result: "Result") -> None:
    print(f"{result.outcome.replace('_', ' ').capitalize()}. {result.summary}", flush=True)
