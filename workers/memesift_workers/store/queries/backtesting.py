"""What a backtest and a suggestion of thresholds read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from sqlalchemy import Connection, Row, text

from memesift_workers.store.database import sql
from memesift_workers.store.posts import Origin

_RANGE = "status = 'ok' AND first_seen_at >= :since AND first_seen_at < :until AND origin = :origin"
_POSTS = f"""
    SELECT items.*, (
        SELECT CASE WHEN edition = items.edition THEN action END FROM rulings
        WHERE item_key = items.key AND undone_at IS NULL ORDER BY decided_at DESC, id DESC LIMIT 1
    ) AS decided
    FROM items WHERE {_RANGE} ORDER BY first_seen_at DESC LIMIT :most"""
_HIGHEST = "coalesce(max(CAST(risk->>'{}' AS float)), 0)"
_OTHER_RULE = '$[*] ? (!exists(@.shadow) && !(@.rule like_regex "^({})$"))'
_CARDS = f"""
    SELECT {{highest}}, bool_or(coalesce(fired @? '{{other_rule}}', false))
    FROM items WHERE {_RANGE}
    GROUP BY coalesce(copy_group, -analysis_id),
        CASE WHEN copy_group IS NULL AND analysis_id IS NULL THEN key END"""


@dataclass(frozen=True)
class Period:
    """The readable posts of one origin that were first seen in a time range."""

    since: datetime
    until: datetime
    origin: Origin


def span(connection: Connection, period: Period) -> timedelta:
    """Return the time from the first post to the last."""
    query = f"SELECT max(first_seen_at) - min(first_seen_at) FROM items WHERE {_RANGE}"
    return sql(connection, query, **vars(period)).scalar_one()


def has_posts(connection: Connection, period: Period) -> bool:
    query = f"SELECT 1 FROM items WHERE {_RANGE} LIMIT 1"
    return sql(connection, query, **vars(period)).first() is not None


def newest_posts(connection: Connection, period: Period, most: int | None) -> Iterator[Row]:
    """Stream the posts' facts and fired rules, with the action that a moderator `decided`."""
    query = text(_POSTS).execution_options(yield_per=2_000)
    return iter(connection.execute(query, vars(period) | {"most": most}))


def group_risks(
    connection: Connection, period: Period, risks: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each copy group's highest score for each risk, and whether another rule flags it."""
    highest, other_rule = (
        ", ".join(map(_HIGHEST.format, risks)),
        _OTHER_RULE.format("|".join(risks)),
    )
    query = _CARDS.format(highest=highest, other_rule=other_rule)
    table = np.fromiter(map(tuple, sql(connection, query, **vars(period))), (float, len(risks) + 1))
    return table[:, :-1], table[:, -1] > 0
