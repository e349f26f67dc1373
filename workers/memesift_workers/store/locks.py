"""Advisory locks, which hold across machines until the transaction ends.

`docs/architecture.md` gives the order in which a transaction must take them.
"""

from enum import IntEnum

from sqlalchemy import Connection, func, select

from memesift_workers.store.database import sql

LOCK_SPACE = 0x6D656D65


class Lock(IntEnum):
    """Work that only one process may do at a time."""

    MIGRATING = 1
    GROUPING = 2
    RELAYING = 3
    DECIDING = 4
    """Batches share it while they store verdicts. Whatever changes verdicts takes it alone."""
    COUNTING = 5
    RETRAINING = 6
    PRUNING = 7
    CLAIMING = 8
    TAKING_INBOX = 20
    ADMINISTERING = 30


def lock(connection: Connection, name: Lock, shared: bool = False) -> None:
    """Wait for a lock, and take it."""
    take = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
    connection.execute(select(take(LOCK_SPACE, int(name))))


def try_lock(connection: Connection, name: Lock) -> bool:
    """Take a lock if it is free, and tell whether it was."""
    return bool(connection.scalar(select(func.pg_try_advisory_xact_lock(LOCK_SPACE, int(name)))))


def is_held(connection: Connection, name: Lock) -> bool:
    """Tell whether any transaction holds a lock, without taking it."""
    query = """
        SELECT EXISTS (
            SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database
            WHERE locktype = 'advisory' AND granted AND datname = current_database()
                AND classid = :space AND objid = :name AND objsubid = 2
        )"""
    return sql(connection, query, space=LOCK_SPACE, name=int(name)).scalar_one()
