"""The one row that stands for a retrain which is asked for or under way."""

from sqlalchemy import Connection, Row

from memesift_workers.store.database import sql

_ASK = """
    INSERT INTO retrain_progress DEFAULT VALUES ON CONFLICT (only_row) DO UPDATE
    SET step = NULL, since = now() WHERE retrain_progress.step IS NOT NULL"""
_START = """
    INSERT INTO retrain_progress (step) VALUES (:step)
    ON CONFLICT (only_row) DO UPDATE SET step = excluded.step, since = now()"""


def ask(connection: Connection) -> bool:
    """Store a request, and tell whether it is new."""
    return bool(sql(connection, _ASK).rowcount)


def is_asked(connection: Connection) -> bool:
    return bool(sql(connection, "SELECT 1 FROM retrain_progress WHERE step IS NULL").first())


def start(connection: Connection, step: str) -> None:
    """Note a run's first step. This uses up a request, so one that kills its trainer ends there."""
    sql(connection, _START, step=step)


def advance(connection: Connection, step: str) -> None:
    sql(connection, "UPDATE retrain_progress SET step = :step", step=step)


def finish(connection: Connection) -> None:
    sql(connection, "DELETE FROM retrain_progress")


def read(connection: Connection) -> Row | None:
    return sql(connection, "SELECT since, step FROM retrain_progress").first()
