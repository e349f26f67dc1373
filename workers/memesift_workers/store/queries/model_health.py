"""Measure how well the models and the moderators agree, and whether scores are drifting."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, Row

from memesift_models.bundles.manifest import RISKS
from memesift_workers.store.database import sql

_REMOVED = """
    SELECT count(*) FILTER (WHERE action = 'remove'), count(*) FROM rulings
    WHERE undone_at IS NULL AND decided_at > now() - :days * interval '1 day'
        AND CASE WHEN :audit THEN audit ELSE was_flagged END"""
_MEANS = f"""
    SELECT {", ".join(f"sum({risk}) / sum(posts)" for risk in RISKS)} FROM tallies
    WHERE hour > now() - interval '8 days' GROUP BY hour > now() - interval '1 day'
    HAVING sum(posts) > 0 ORDER BY min(hour)"""


class Share(NamedTuple):
    """A proportion, kept as its two counts."""

    part: int
    whole: int

    @property
    def value(self) -> float | None:
        return self.part / self.whole if self.whole else None

    @property
    def interval(self) -> tuple[float, float]:
        """Return the proportion's 95% Wilson confidence interval."""
        if not self.whole:
            return 0, 1
        spread = 1.96 * math.sqrt(self.part * (self.whole - self.part) / self.whole + 1.96**2 / 4)
        middle, whole = self.part + 1.96**2 / 2, self.whole + 1.96**2
        return max(0, (middle - spread) / whole), min(1, (middle + spread) / whole)


@dataclass(frozen=True)
class Health:
    """The figures on the models that the trends page shows."""

    cards: int
    agreement: Share
    """The share of removals among the last week's decisions on posts that rules flagged."""
    misses: Share
    """The share of removals among the last month's answered audits."""
    drift: dict[str, float]
    """Each risk's mean over the last day, minus its mean over the week before."""
    retraining: Row | None


def measure(connection: Connection) -> Health:
    means = sql(connection, _MEANS).all()
    drift = {r: means[1][n] - means[0][n] for n, r in enumerate(RISKS)} if len(means) == 2 else {}
    last = (
        "SELECT id, started_at, outcome, summary, version FROM retrainings ORDER BY id DESC LIMIT 1"
    )
    return Health(
        sql(connection, "SELECT count(*) FROM cards").scalar_one(),
        Share(*sql(connection, _REMOVED, days=7, audit=False).one()),
        Share(*sql(connection, _REMOVED, days=30, audit=True).one()),
        drift,
        sql(connection, last).first(),
    )
