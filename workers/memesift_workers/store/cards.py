"""The queue's cards and their claims. `counts.py` keeps the cards in step with their posts."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row

from memesift_workers.store.database import sql

CLAIM_SECONDS = 120
ESCALATED = "escalated"

_FREE = "(claimed_until IS NULL OR claimed_until < now() OR claimed_by = :who)"
_NO_OWN_APPEAL = "NOT (starts_with(id, 'post-') AND is_appeal_against(:who, id))"
_FILTERS = {
    "reason": "reasons @> CAST(:reason AS jsonb)",
    "audit": "audit",
    "channel": "channel = :channel",
    "language": "language = :language",
    "emotion": "labels->'emotion'->>'label' = :emotion",
}
_FIRST_POST = "FROM items WHERE card = cards.id AND {} ORDER BY urgency DESC LIMIT 1"
_COLUMNS = (
    """items.*, waiting, coalesce(size, 1) AS size, is_sealed(items), last_decided_at(items)"""
)
_WITH_POSTS = f"""
    SELECT {_COLUMNS} FROM cards JOIN LATERAL (SELECT * {_FIRST_POST}) AS items ON true
    LEFT JOIN group_counts USING (copy_group)
    WHERE cards.id = ANY(:ids) ORDER BY NOT is_escalated, rank DESC, cards.id"""
_OF_POSTS = f"""
    SELECT {_COLUMNS}, CASE WHEN claimed_until >= now() THEN claimed_by END AS claimant,
        is_escalated,
        EXISTS (SELECT FROM pending WHERE item_key = key) AS is_pending
    FROM items LEFT JOIN cards ON cards.id = card LEFT JOIN group_counts USING (copy_group)
    WHERE key = ANY(:keys) AND origin = 'stream'"""
# A card whose first post is pending may have been decided already. The first test runs only once,
# and usually spares the second.
_SETTLED = f"""(NOT EXISTS (SELECT FROM pending)
    OR (SELECT true FROM pending WHERE item_key = (SELECT key {_FIRST_POST}) LIMIT 1) IS NULL)"""
# Rows are locked in the order in which `counts.py` locks them.
_SET_CLAIMS = """
    UPDATE cards SET claimed_by = CASE WHEN {keeps} THEN :who END,
        claimed_until = CASE WHEN {keeps} THEN now() + :seconds * interval '1 second' END
    WHERE id = ANY(ARRAY(SELECT id FROM cards WHERE {chosen} ORDER BY id FOR UPDATE))"""
_SIZES = f"""
    SELECT * FROM (
        SELECT count(*) AS cards, coalesce(sum(waiting), 0) AS posts, min(waiting_since) AS oldest,
            count(*) FILTER (WHERE claimed_by IS NOT NULL AND NOT {_FREE}) AS taken,
            count(*) FILTER (WHERE is_escalated) AS escalated
        FROM cards
    ) AS every, (
        SELECT count(DISTINCT card) FILTER (WHERE 'report' = ANY(open_reports)) AS reported,
            count(*) FILTER (WHERE 'appeal' = ANY(open_reports)) AS appealed
        FROM items WHERE open_reports <> '{{}}' AND card IS NOT NULL
    ) AS raised"""
_STATE = """
    SELECT waiting_since, is_escalated, moderator AS passed_by, at AS passed_at, note
    FROM cards LEFT JOIN post_history ON post_history.id = last_passed WHERE cards.id = :id"""
_SET_ESCALATION = """
    UPDATE cards
    SET is_escalated = :is_escalated, last_passed = :entry, claimed_by = NULL, claimed_until = NULL
    WHERE id = :id"""


@dataclass(frozen=True)
class Filters:
    """What a card's post must match. An empty value matches every post."""

    reason: str = ""
    channel: str = ""
    emotion: str = ""
    language: str = ""

    def clause(self) -> str:
        names = [name for name, value in vars(self).items() if value]
        names = [name for name in names if (name, self.reason) != ("reason", ESCALATED)]
        chosen = ("audit" if (n, self.reason) == ("reason", "audit") else n for n in names)
        return " AND ".join(_FILTERS[name] for name in chosen) or "true"

    def values(self) -> dict[str, Any]:
        return vars(self) | {"reason": json.dumps([{"code": self.reason}])}


def most_urgent(
    connection: Connection,
    filters: Filters,
    limit: int,
    but: Sequence[str],
    free_for: str | None,
    escalated: bool,
) -> Sequence[str]:
    """Return the ids of the first cards among those that are `escalated`, or among the others.

    With `free_for`, pass over other moderators' claims, and appeals against that moderator.
    """
    conditions = ["id <> ALL(:but)", _SETTLED.format(filters.clause())]
    conditions += [
        "is_escalated" if escalated else "NOT is_escalated",
        *[_FREE, _NO_OWN_APPEAL] * bool(free_for),
    ]
    if filters.clause() != "true":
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


def of_posts(connection: Connection, keys: Sequence[bytes]) -> dict[bytes, Row]:
    """Return these posts as `with_posts` does, each with its `claimant` and `is_pending`."""
    return {bytes(row.key): row for row in sql(connection, _OF_POSTS, keys=list(keys))}


def claim(connection: Connection, who: str, ids: Sequence[str], release_others: bool) -> None:
    """Claim these cards. With `release_others`, give up the moderator's other claims."""
    listed = "id = ANY(:ids)"
    chosen = f"{listed} OR claimed_by = :who" if release_others else listed
    statement = _SET_CLAIMS.format(keeps=listed, chosen=chosen)
    sql(connection, statement, who=who, ids=list(ids), seconds=CLAIM_SECONDS)


def renew(connection: Connection, who: str) -> None:
    statement = _SET_CLAIMS.format(keeps="true", chosen="claimed_by = :who")
    sql(connection, statement, who=who, seconds=CLAIM_SECONDS)


def release(connection: Connection, who: str) -> None:
    claim(connection, who, (), release_others=True)


def sizes(connection: Connection, who: str) -> Row:
    """Count the `cards` and their `posts`, and give the time since which the `oldest` has waited.

    Also count those that are `taken` by other moderators, `reported`, `appealed` and `escalated`.
    """
    return sql(connection, _SIZES, who=who).one()


def state(connection: Connection, id_: str) -> Row | None:
    """Return since when a card has waited, and who last escalated it or handed it back."""
    return sql(connection, _STATE, id=id_).first()


def set_escalation(connection: Connection, id_: str, is_escalated: bool, entry: int) -> None:
    """Pass a card to the admins or back, by this `entry` of the history."""
    sql(connection, _SET_ESCALATION, id=id_, is_escalated=is_escalated, entry=entry)


def is_appeal_against(connection: Connection, who: str, id_: str) -> bool:
    return sql(connection, "SELECT is_appeal_against(:who, :id)", who=who, id=id_).scalar_one()
