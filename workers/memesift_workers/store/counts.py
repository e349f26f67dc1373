"""Keep running counts for groups, cards and daily caps, so that no page or rule counts rows."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from memesift_workers.domain.posts import Post
from memesift_workers.store.database import sql
from memesift_workers.store.locks import Lock, lock

_REMOVALS = "removals by "
# Each post adds 1 to a group's growth, which decays by a factor of e every hour. At a steady rate,
# growth therefore equals the number of posts per hour.
_DECAYED_GROWTH = (
    "growth * exp(greatest(extract(epoch FROM group_counts.last_seen_at - now()) / 3600, -50))"
)
_UPDATE = f"""
    INSERT INTO group_counts
    SELECT id, size, flagged, coalesce(first, now()), now(), growth FROM json_to_recordset(:groups)
        AS given (id bigint, size bigint, flagged bigint, first timestamptz, growth float)
    ORDER BY id
    ON CONFLICT (copy_group) DO UPDATE SET size = group_counts.size + excluded.size,
        flagged = group_counts.flagged + excluded.flagged,
        growth = CASE WHEN excluded.growth > 0 THEN group_counts.{_DECAYED_GROWTH} + excluded.growth
            ELSE group_counts.growth END,
        last_seen_at = CASE WHEN excluded.growth > 0 THEN now() ELSE group_counts.last_seen_at END;

    INSERT INTO cards SELECT * FROM json_to_recordset(:cards)
        AS given (id text, waiting bigint, urgency real)
    ORDER BY id
    ON CONFLICT (id) DO UPDATE SET waiting = cards.waiting + excluded.waiting,
        urgency = coalesce((SELECT max(urgency) FROM items WHERE card = excluded.id), 0);
    DELETE FROM cards WHERE id = ANY(:emptied) AND waiting <= 0"""


def update(connection: Connection, changes: Sequence[tuple[Post | None, Post]]) -> None:
    """Adjust the counts for changed posts, given as (before, after) pairs.

    Call it after the posts' rows are written, because a card's urgency is read from them.
    """
    groups, cards = (defaultdict[Any, Any](lambda: defaultdict(int)) for _ in range(2))
    for before, after in changes:
        for sign, post in ((-1, before), (1, after)):
            if post is None:
                continue
            finding = post.finding
            for id_ in post.copy_groups:
                group = groups[id_]
                group["size"] += sign
                group["flagged"] += sign * (finding.action != "allow")
                group["growth"] += before is None or before.finding.status != "ok"
                group.setdefault("first", post.first_seen_at.isoformat())
            if post.card:
                cards[post.card]["waiting"] += sign
                cards[post.card]["urgency"] = post.urgency
    sql(
        connection,
        _UPDATE,
        groups=json.dumps([{"id": id_, **values} for id_, values in groups.items()]),
        cards=json.dumps([{"id": id_, **values} for id_, values in cards.items()]),
        emptied=list(cards),
    )


def of_groups(connection: Connection, groups: Sequence[int]) -> dict[int, tuple[int, float]]:
    """Return each copy group's size and current growth."""
    statement = (
        f"SELECT copy_group, size, {_DECAYED_GROWTH} FROM group_counts WHERE copy_group = ANY(:ids)"
    )
    return {
        id_: (size, growth) for id_, size, growth in sql(connection, statement, ids=list(groups))
    }


def take(connection: Connection, name: str, cap: int) -> bool:
    """Use one unit of the daily allowance `name`, or return False if `cap` is reached.

    Days end at midnight UTC.
    """
    spent = "SELECT count >= :cap FROM daily_counts WHERE name = :name AND day = current_date"
    if sql(connection, spent, name=name, cap=cap).scalar():
        return False  # skip the lock, so that other workers' batches do not wait for it
    lock(connection, Lock.COUNTING)
    statement = """INSERT INTO daily_counts SELECT :name, current_date, 1 WHERE :cap > 0
        ON CONFLICT (name, day) DO UPDATE SET count = daily_counts.count + 1
        WHERE daily_counts.count < :cap"""
    return sql(connection, statement, name=name, cap=cap).rowcount > 0


def take_removal(connection: Connection, rule: str, cap: int) -> bool:
    """Use one of a rule's removals for today, or return False if it has none left."""
    return take(connection, f"{_REMOVALS}{rule}", cap)


def removals_today(connection: Connection) -> dict[str, int]:
    """Return how much of its daily cap each rule has spent, if any."""
    query = "SELECT name, count FROM daily_counts WHERE day = current_date AND name ^@ :start"
    found = sql(connection, query, start=_REMOVALS)
    return {name.removeprefix(_REMOVALS): count for name, count in found}
