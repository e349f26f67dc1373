"""Measure how well the models and the moderators agree, and whether scores are drifting."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, Row

from memesift_models.bundles.manifest import RISKS
from memesift_workers.store.database import sql
from memesift_workers.store.tallies import COUNT_OF

# A post counts once, by its last decision, unless a later one on its group has replaced that.
_REMOVED = """
    SELECT count(*) FILTER (WHERE action = 'remove'), count(*) FROM (
        SELECT DISTINCT ON (item_key) id, action, scope, channel, copy_group, audit, was_flagged
        FROM rulings WHERE undone_at IS NULL AND item_key IS NOT NULL AND {0}
            AND decided_at > now() - :days * interval '1 day'
        ORDER BY item_key, id DESC
    ) AS last WHERE {1} AND (scope = 'post' OR (
        SELECT true FROM rulings AS later
        WHERE later.copy_group = last.copy_group AND later.id > last.id AND undone_at IS NULL
            AND (scope = 'everywhere' OR scope = 'channel' AND later.channel = last.channel) LIMIT 1
    ) IS NULL)"""
_MEANS = f"""
    SELECT {", ".join(f"sum({risk}) / nullif(sum({COUNT_OF[risk]}), 0)" for risk in RISKS)}
    FROM tallies WHERE hour > now() - interval '8 days' GROUP BY hour > now() - interval '1 day'
    ORDER BY min(hour)"""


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
    """The share of removals among the posts that rules flagged and that were decided this week."""
    misses: Share
    """The share of removals among the last month's answered audits."""
    drift: dict[str, float]
    """Each risk's mean over the last day, minus its mean over the week before."""
    retraining: Row | None


def measure(connection: Connection) -> Health:
    means = sql(connection, _MEANS).all()
    pairs = zip(RISKS, *means, strict=True) if len(means) == 2 else ()
    drift = {risk: now - before for risk, before, now in pairs if None not in (before, now)}
    last = (
        "SELECT id, started_at, outcome, summary, version FROM retrainings ORDER BY id DESC LIMIT 1"
    )
    return Health(
        sql(connection, "SELECT count(*) FROM cards").scalar_one(),
        Share(*sql(connection, _REMOVED.format("true", "was_flagged"), days=7).one()),
        Share(*sql(connection, _REMOVED.format("audit", "true"), days=30).one()),
        drift,
        sql(connection, last).first(),
    )
