"""The queue's cards and their claims. `counts.py` keeps the cards in step with their posts."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row

from memesift_workers.store.database import sql

CLAIM_SECONDS = 120

_FREE = "(claimed_until IS NULL OR claimed_until < now() OR claimed_by = :who)"
_FILTERS = {
    "reason": "reasons @> CAST(:reason AS jsonb)",
    "audit": "audit",
    "channel": "channel = :channel",
    "emotion": "labels->'emotion'->>'label' = :emotion",
}
_WITH_POSTS = """
    SELECT items.*, waiting, coalesce(size, 1) AS size, is_sealed(items), last_decided_at(items)
    FROM cards JOIN LATERAL (
        SELECT * FROM items WHERE card = cards.id AND {} ORDER BY urgency DESC LIMIT 1
    ) AS items ON true
    LEFT JOIN group_counts USING (copy_group)
    WHERE cards.id = ANY(:ids) ORDER BY rank DESC, cards.id"""
_CLAIM = """
    UPDATE cards SET claimed_by = :who, claimed_until = now() + :seconds * interval '1 second'
    WHERE claimed_by = :who OR id = ANY(:ids)"""
_RELEASE = """
    UPDATE cards SET claimed_by = NULL, claimed_until = NULL
    WHERE claimed_by = :who AND id <> ALL(:but)"""
_SIZES = f"""
    SELECT (SELECT count(*) FROM cards) AS cards,
        (SELECT count(*) FROM cards WHERE claimed_by IS NOT NULL AND NOT {_FREE}) AS taken"""


@dataclass(frozen=True)
class Filters:
    """What a card's post must match. An empty value matches every post."""

    reason: str = ""
    channel: str = ""
    emotion: str = ""

    def clause(self) -> str:
        names = [name for name, value in vars(self).items() if value]
        chosen = ("audit" if (n, self.reason) == ("reason", "audit") else n for n in names)
        return " AND ".join(_FILTERS[name] for name in chosen) or "true"

    def values(self) -> dict[str, Any]:
        return vars(self) | {"reason": json.dumps([{"code": self.reason}])}


def most_urgent(
    connection: Connection, filters: Filters, limit: int, but: Sequence[str], free_for: str | None
) -> Sequence[str]:
    """Return the ids of the first cards. With `free_for`, pass over other moderators' claims."""
    conditions = ["id <> ALL(:but)"] + [_FREE] * bool(free_for)
    if filters != Filters():
        conditions += [
            f"id IN (SELECT card FROM items WHERE card IS NOT NULL AND {filters.clause()})"
        ]
    query = f"SELECT id FROM cards WHERE {' AND '.join(conditions)} ORDER BY rank DESC, id LIMIT :n"
    values = filters.values() | {"who": free_for, "but": list(but), "n": limit}
    return sql(connection, query, **values).scalars().all()


def with_posts(connection: Connection, ids: Sequence[str], filters: Filters) -> Sequence[Row]:
    """Return these cards in the queue's order, each with its most urgent post."""
    query = _WITH_POSTS.format(filters.clause())
    return sql(connection, query, **filters.values(), ids=list(ids)).all()


def claim(connection: Connection, who: str, ids: Sequence[str] = ()) -> None:
    """Claim these cards, and renew the moderator's other claims."""
    sql(connection, _CLAIM, who=who, ids=list(ids), seconds=CLAIM_SECONDS)


def release(connection: Connection, who: str, but: Sequence[str] = ()) -> None:
    sql(connection, _RELEASE, who=who, but=list(but))


def sizes(connection: Connection, who: str) -> Row:
    """Return how many `cards` wait, and how many of them are `taken` by other moderators."""
    return sql(connection, _SIZES, who=who).one()
