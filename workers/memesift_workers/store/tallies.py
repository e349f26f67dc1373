"""Running counts of the history for trends: posts and their risks by hour, action and emotion."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Connection, Row

from memesift_models.bundles.manifest import RISKS
from memesift_workers.store.database import sql

# The count that each risk's sum is divided by. Only a picture can have `harm`.
COUNT_OF = {risk: "pictured" if risk == "harm" else "scored" for risk in RISKS}

_COUNTS = ("posts", "scored", "pictured")
_SUMS = (*_COUNTS, *RISKS)
_ADD = f"""
    INSERT INTO tallies SELECT * FROM json_populate_recordset(CAST(NULL AS tallies), :rows)
    ORDER BY hour, action, emotion
    ON CONFLICT (hour, action, emotion) DO UPDATE
    SET {", ".join(f"{name} = tallies.{name} + excluded.{name}" for name in _SUMS)}"""
_BETWEEN = f"""
    SELECT date_bin(:step, hour, :start) AS start, action, emotion,
        {", ".join(f"CAST(sum({name}) AS bigint) AS {name}" for name in _COUNTS)},
        {", ".join(f"sum({name}) AS {name}" for name in RISKS)}
    FROM tallies WHERE hour >= :start AND hour < :end GROUP BY 1, 2, 3"""


def move(
    connection: Connection,
    leaving: Iterable[Mapping[str, Any]],
    joining: Iterable[Mapping[str, Any]],
) -> None:
    """Take some rows of the history out of the tallies, and add others."""
    changes: dict[tuple, Counter] = defaultdict(Counter)
    for sign, rows in ((-1, leaving), (1, joining)):
        for row in rows:
            hour = row["first_seen_at"].replace(minute=0, second=0, microsecond=0)
            sums = {name: sign * value for name, value in _sums(row).items()}
            changes[hour, row["action"], row["emotion"] or ""].update(sums)
    if changes:
        added = [
            {"hour": h, "action": a, "emotion": e, **sums} for (h, a, e), sums in changes.items()
        ]
        sql(connection, _ADD, rows=to_json(added).decode())


def between(
    connection: Connection, start: datetime, end: datetime, step: timedelta
) -> Sequence[Row]:
    """Sum posts and risks by action, emotion and step of time. `start` must be on the hour."""
    return sql(connection, _BETWEEN, start=start, end=end, step=step).all()


def _sums(row: Mapping[str, Any]) -> dict[str, float]:
    """Return what one post adds. One that could not be read counts, but has no risks."""
    scored = row["status"] == "ok"
    counts = {"posts": 1, "scored": int(scored), "pictured": int(scored and not row["text_only"])}
    return counts | {
        risk: row["risk"].get(risk, 0) if counts[count] else 0 for risk, count in COUNT_OF.items()
    }
