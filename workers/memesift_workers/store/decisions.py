"""Record, undo and list moderators' decisions. SQL's own `decide` runs the same function."""

import json
from collections.abc import Sequence

from sqlalchemy import Connection, Row, select

from memesift_core.errors import UserError
from memesift_workers.domain.action import Category, Scope
from memesift_workers.store import copy_groups, posts, tables
from memesift_workers.store.database import Lock, lock, sql

_LOG = """
    SELECT rulings.*, items.id AS post, items.caption, items.status FROM rulings
    JOIN items ON items.key = item_key WHERE {} ORDER BY rulings.id DESC LIMIT :limit"""


def decide(
    connection: Connection,
    who: str,
    id_: str,
    action: str,
    scope: Scope,
    category: Category | None,
    note: str | None,
    labels: dict[str, str],
    edition: int | None,
) -> int:
    """Record a decision, and return its number. Raises `UserError`."""
    lock(connection, Lock.DECIDING)
    if item := posts.load(connection, [posts.key_of(id_)]).get(posts.key_of(id_)):
        if edition not in (None, item.edition):
            raise UserError("The post has been edited since you saw it. Look at it again.")
        for name, label in labels.items():
            if label not in (item.finding.labels or {}).get(name, {}).get("scores", ()):
                raise UserError(f"This post has no label `{name}` that can be {label!r}.")
    return sql(
        connection,
        "SELECT record_decision(:who, :id, :action, :scope, :category, :note, :labels)",
        who=who,
        id=id_,
        action=action,
        scope=scope,
        category=category,
        note=note,
        labels=json.dumps(labels) if labels else None,
    ).scalar_one()


def undo(connection: Connection, who: str, decision: int) -> None:
    sql(connection, "SELECT record_undo(:who, :decision)", who=who, decision=decision)


def moderator_of(connection: Connection, decision: int) -> str | None:
    return sql(connection, "SELECT moderator FROM rulings WHERE id = :id", id=decision).scalar()


def reach(connection: Connection, id_: str, scope: Scope) -> int:
    """How many stored posts such a decision would cover."""
    counts = {
        "post": "1",
        "everywhere": "(SELECT size FROM group_counts WHERE copy_group = own.copy_group)",
        "channel": """(SELECT count(*) FROM items
            WHERE copy_group = own.copy_group AND channel = own.channel AND origin = 'stream')""",
    }
    statement = f"SELECT {counts[scope]} FROM items AS own WHERE key = :key"
    return sql(connection, statement, key=posts.key_of(id_)).scalar() or 1


def split(connection: Connection, id_: str) -> int:
    """Move a post's picture to a group of its own, for good. Gives that group."""
    lock(connection, Lock.GROUPING)
    lock(connection, Lock.DECIDING)
    table = tables.analyses
    own = select(tables.items.c.analysis_id).filter_by(key=posts.key_of(id_)).scalar_subquery()
    seen = connection.execute(select(table).filter_by(id=own)).first()
    if not seen or not seen.copy_group:
        raise UserError("That post is in no copy group.")
    values = {"old": seen.copy_group, "sha": seen.image_sha256}
    others = "SELECT 1 FROM analyses WHERE copy_group = :old AND image_sha256 <> :sha LIMIT 1"
    if not sql(connection, others, **values).first():
        raise UserError("Every post in its group is this very file. Decide on the post alone.")
    new = copy_groups.start_apart(connection, seen)
    sql(
        connection,
        """WITH moved AS (UPDATE analyses SET copy_group = :new WHERE image_sha256 = :sha
            RETURNING id)
        INSERT INTO stale (item_key)
        SELECT key FROM items WHERE analysis_id IN (SELECT id FROM moved) AND origin = 'stream'""",
        **values,
        new=new,
    )
    return new


def log(connection: Connection, before: int | None, moderator: str, limit: int) -> Sequence[Row]:
    where = "(:before IS NULL OR rulings.id < :before) AND (:who = '' OR moderator = :who)"
    return sql(connection, _LOG.format(where), before=before, who=moderator, limit=limit).all()


def bearing_on(connection: Connection, key: bytes, copy_group: int | None) -> Sequence[Row]:
    where = "item_key = :key OR rulings.copy_group = :group AND scope <> 'post'"
    return sql(connection, _LOG.format(where), key=key, group=copy_group, limit=50).all()
