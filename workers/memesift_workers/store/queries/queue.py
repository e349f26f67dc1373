"""The moderators' queue: cards, most urgent and most widespread first."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row

from memesift_workers.store.database import Lock, lock, sql

CLAIM_SECONDS = 120

_FREE = "(claimed_until IS NULL OR claimed_until < now() OR claimed_by = :who)"
_FILTERS = {
    "reason": "reasons @> CAST(:reason AS jsonb)",
    "audit": "audit",
    "channel": "channel = :channel",
    "emotion": "labels->'emotion'->>'label' = :emotion",
}
_SHOWN = """
    SELECT items.*, waiting, coalesce(size, 1) AS size, ARRAY(
        SELECT reason FROM reports WHERE item_key = items.key AND NOT void AND reason IS NOT NULL
        ORDER BY id DESC LIMIT 3
    ) AS complaints
    FROM cards JOIN LATERAL (
        SELECT * FROM items WHERE card = cards.id AND {} ORDER BY urgency DESC LIMIT 1
    ) AS items ON true
    LEFT JOIN group_counts USING (copy_group)
    WHERE cards.id = ANY(:ids) ORDER BY rank DESC, cards.id"""


@dataclass(frozen=True)
class Filters:
    reason: str = ""
    channel: str = ""
    emotion: str = ""

    def clause(self) -> str:
        names = [name for name, value in vars(self).items() if value]
        chosen = ("audit" if (n, self.reason) == ("reason", "audit") else n for n in names)
        return " AND ".join(_FILTERS[name] for name in chosen) or "true"

    def values(self) -> dict[str, Any]:
        return vars(self) | {"reason": json.dumps([{"code": self.reason}])}


def hand_out(
    connection: Connection, who: str, filters: Filters, limit: int, claim: bool, held: Sequence[str]
) -> Sequence[Row]:
    """Each card with its most urgent post. Claimed cards go to nobody else for a while.

    `held` are on the moderator's page already. They stay theirs, and the rest is given up.
    """
    clause = filters.clause()
    matches = f"id IN (SELECT card FROM items WHERE card IS NOT NULL AND {clause})"
    where = " AND ".join(["id <> ALL(:held)", *[_FREE] * claim, *[matches] * (clause != "true")])
    values = filters.values() | {"who": who, "held": list(held), "limit": max(0, limit - len(held))}
    chosen = f"SELECT id FROM cards WHERE {where} ORDER BY rank DESC, id LIMIT :limit"
    if claim:
        # One at a time, or two moderators would both pick the same free cards.
        lock(connection, Lock.CLAIMING)
        release(connection, who, held)
        chosen = f"UPDATE cards SET claimed_by = :who WHERE id IN ({chosen}) RETURNING id"
    ids = sql(connection, chosen, **values).scalars().all()
    if claim:
        keep_claims(connection, who)
    return sql(connection, _SHOWN.format(clause), **values, ids=ids).all()


def keep_claims(connection: Connection, who: str) -> None:
    statement = (
        "UPDATE cards SET claimed_until = now() + :s * interval '1 second' WHERE claimed_by = :who"
    )
    sql(connection, statement, who=who, s=CLAIM_SECONDS)


def release(connection: Connection, who: str, but: Sequence[str] = ()) -> None:
    statement = """UPDATE cards SET claimed_by = NULL, claimed_until = NULL
        WHERE claimed_by = :who AND id <> ALL(:but)"""
    sql(connection, statement, who=who, but=list(but))


def sizes(connection: Connection, who: str) -> Row:
    """How many `cards` wait, and how many of them are `taken` by others."""
    statement = f"""SELECT (SELECT count(*) FROM cards) AS cards,
        (SELECT count(*) FROM cards WHERE claimed_by IS NOT NULL AND NOT {_FREE}) AS taken"""
    return sql(connection, statement, who=who).one()
