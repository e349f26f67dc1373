"""Count the attempts to log in under each name, for all consoles together.

Names are stored as hashes, because people sometimes type a password into that field.
"""

from datetime import timedelta

from sqlalchemy import Connection

from memesift_workers.store.database import sql

MOST = 5
WINDOW = timedelta(minutes=5)

_KEY = "sha256(convert_to(lower({}), 'UTF8'))"
_IS_RECENT = "login_attempts.since > now() - :window"
_COUNT = f"""
    INSERT INTO login_attempts VALUES ({_KEY.format(":name")}, 1, now())
    ON CONFLICT (name_sha256) DO UPDATE SET
        attempts = CASE WHEN {_IS_RECENT} THEN login_attempts.attempts + 1 ELSE 1 END,
        since = CASE WHEN {_IS_RECENT} THEN login_attempts.since ELSE now() END
    RETURNING attempts"""
_LOCKED_OUT = f"""
    SELECT name FROM users JOIN login_attempts ON name_sha256 = {_KEY.format("name")}
    WHERE attempts >= :most AND {_IS_RECENT}"""


def admit(connection: Connection, name: str) -> bool:
    """Count an attempt, and tell whether it is within the limit."""
    return sql(connection, _COUNT, name=name, window=WINDOW).scalar_one() <= MOST


def clear(connection: Connection, name: str) -> None:
    statement = f"DELETE FROM login_attempts WHERE name_sha256 = {_KEY.format(':name')}"
    sql(connection, statement, name=name)


def locked_out(connection: Connection) -> set[str]:
    return set(sql(connection, _LOCKED_OUT, most=MOST, window=WINDOW).scalars())


def expire(connection: Connection) -> None:
    sql(connection, f"DELETE FROM login_attempts WHERE NOT {_IS_RECENT}", window=WINDOW)
