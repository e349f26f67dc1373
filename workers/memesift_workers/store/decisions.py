"""Moderators' decisions, in the `rulings` table. `sql/decisions.sql` records and undoes them."""

import json
from collections.abc import Collection, Iterator, Sequence

from sqlalchemy import Connection, Row

from memesift_workers.domain.decisions import Category, Decision, Scope
from memesift_workers.store.database import sql

_ADD = "SELECT record_decision(:who, :id, :action, :scope, :category, :note, :labels)"
_STANDING = f"""
    SELECT item_key, copy_group, {", ".join(Decision._fields)} FROM rulings
    WHERE undone_at IS NULL
        AND (item_key = ANY(:keys) OR copy_group = ANY(:groups) AND scope <> 'post')
    ORDER BY id"""
_LOG = """
    SELECT rulings.*, items.id AS post, items.caption, items.status FROM rulings
    JOIN items ON items.key = item_key WHERE {} ORDER BY rulings.id DESC LIMIT :limit"""
_UNLINK = """
    INSERT INTO released SELECT analysis_id FROM rulings
    WHERE item_key = ANY(:keys) AND analysis_id IS NOT NULL;
    UPDATE rulings SET analysis_id = NULL, note = NULL, labels = NULL WHERE item_key = ANY(:keys)"""
_REACH = {
    "post": "1",
    "everywhere": "(SELECT size FROM group_counts WHERE copy_group = post.copy_group)",
    "channel": """(SELECT count(*) FROM items
        WHERE copy_group = post.copy_group AND channel = post.channel AND origin = 'stream')""",
}


def add(
    connection: Connection,
    who: str,
    id_: str,
    action: str,
    scope: Scope,
    category: Category | None,
    note: str | None,
    labels: dict[str, str] | None,
) -> int:
    """Record a decision, and return its number. Raises `UserError`."""
    values = {"who": who, "id": id_, "action": action, "scope": scope, "category": category}
    values |= {"note": note, "labels": json.dumps(labels) if labels else None}
    return sql(connection, _ADD, **values).scalar_one()


def undo(connection: Connection, who: str, decision: int) -> None:
    sql(connection, "SELECT record_undo(:who, :decision)", who=who, decision=decision)


def standing(
    connection: Connection, keys: Collection[bytes], groups: Collection[int]
) -> Iterator[tuple[bytes, int | None, Decision]]:
    """Yield the decisions on these posts and groups, oldest first, with their posts and groups."""
    for key, group, *fields in sql(connection, _STANDING, keys=list(keys), groups=list(groups)):
        yield bytes(key), group, Decision(*fields)


def moderator_of(connection: Connection, decision: int) -> str | None:
    return sql(connection, "SELECT moderator FROM rulings WHERE id = :id", id=decision).scalar()


def reach(connection: Connection, key: bytes, scope: Scope) -> int:
    """Count the stored posts that a decision on this post would cover."""
    query = f"SELECT {_REACH[scope]} FROM items AS post WHERE key = :key"
    return sql(connection, query, key=key).scalar() or 1


def log(connection: Connection, before: int | None, moderator: str, limit: int) -> Sequence[Row]:
    where = "(:before IS NULL OR rulings.id < :before) AND (:who = '' OR moderator = :who)"
    return sql(connection, _LOG.format(where), before=before, who=moderator, limit=limit).all()


def bearing_on(connection: Connection, key: bytes, copy_group: int | None) -> Sequence[Row]:
    """Return the newest decisions on a post and on its group, undone ones too."""
    where = "item_key = :key OR rulings.copy_group = :group AND scope <> 'post'"
    return sql(connection, _LOG.format(where), key=key, group=copy_group, limit=50).all()


def unlink(connection: Connection, keys: Collection[bytes]) -> None:
    """Take out what decisions say of erased posts.

    A group's decision stands for its other copies.
    """
    sql(connection, _UNLINK, keys=list(keys))
