"""Ask the trainer process for a retrain, and say how far it has got."""

from datetime import datetime
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from memesift_workers.store import changes, retrain_progress
from memesift_workers.store.locks import Lock, is_held


class Status(NamedTuple):
    """A retrain that has not finished. One that is `stopped` lost its trainer on the way."""

    state: Literal["asked", "running", "stopped"]
    since: datetime
    step: str | None


def ask(connection: Connection, who: str) -> None:
    """Ask for a retrain, unless one is running or has been asked for already."""
    if not is_held(connection, Lock.RETRAINING) and retrain_progress.ask(connection):
        changes.record(connection, who, "models", "Asked for a retrain.")


def status(connection: Connection) -> Status | None:
    # A run may start or end between two queries, and must not then be taken for stopped.
    was_running = is_held(connection, Lock.RETRAINING)
    if (row := retrain_progress.read(connection)) is None:
        return None
    if row.step is None:
        return Status("asked", row.since, None)
    is_running = was_running or is_held(connection, Lock.RETRAINING)
    return Status("running" if is_running else "stopped", row.since, row.step)
