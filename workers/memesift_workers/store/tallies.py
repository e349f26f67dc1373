"""Running counts of the history for trends: posts and their risks by hour, action and emotion."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Connection, Row

from memesift_models.bundles.manifest import RISKS
from memesift_workers.store.database import sql

_SUMS = ("posts", *RISKS)
_ADD = f"""
    INSERT INTO tallies SELECT * FROM json_populate_recordset(CAST(NULL AS tallies), :rows)
    ORDER BY hour, action, emotion
    ON CONFLICT (hour, action, emotion) DO UPDATE
    SET {", ".join(f"{name} = tallies.{name} + excluded.{name}" for name in _SUMS)}"""
_SINCE = f"""
    SELECT date_trunc(:unit, hour) AS start, action, emotion,
        {", ".join(f"sum({name}) AS {name}" for name in _SUMS)}
    FROM tallies WHERE hour >= date_trunc(:unit, :since) GROUP BY 1, 2, 3"""


def move(
    connection: Connection,
    leaving: Iterable[Mapping[str, Any]],
    joining: Iterable[Mapping[str, Any]],
) -> None:
    """Take some rows of the history out of the tallies, and add others.

    Only readable posts count.
    """
    changes: dict[tuple, Counter] = defaultdict(Counter)
    for sign, rows in ((-1, leaving), (1, joining)):
        for row in rows:
            if row["status"] == "ok":
                hour = row["first_seen_at"].replace(minute=0, second=0, microsecond=0)
                sums = {"posts": sign} | {name: sign * row["risk"].get(name, 0) for name in RISKS}
                changes[hour, row["action"], row["emotion"] or ""].update(sums)
    if changes:
        added = [
            {"hour": h, "action": a, "emotion": e, **sums} for (h, a, e), sums in changes.items()
        ]
        sql(connection, _ADD, rows=to_json(added).decode())


def since(connection: Connection, start: datetime, unit: str) -> Sequence[Row]:
    """Sum posts and risks by action, emotion and `unit` of time, such as an hour or a day."""
    return sql(connection, _SINCE, since=start, unit=unit).all()
