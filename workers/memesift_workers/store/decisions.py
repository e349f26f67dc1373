"""Moderators' decisions, in the `rulings` table. `sql/decisions.sql` records and undoes them."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row

from memesift_workers.domain.decisions import Decision, Scope
from memesift_workers.store.database import sql

_ADD = """
    SELECT record_decision(
        :who, :post, :action, :scope, :category, :note, :labels, :is_admin, :token, :last_report,
        :image
    )"""
_STANDING = f"""
    SELECT item_key, copy_group, {", ".join(Decision._fields)} FROM rulings
    WHERE undone_at IS NULL AND (
        item_key = ANY(:keys) OR copy_group = ANY(:groups) AND scope <> 'post' OR id = ANY(:ids)
    ) ORDER BY id"""
_REPEATED = """
    SELECT id FROM rulings
    WHERE item_key = :key AND moderator = :who AND token = :token AND undone_at IS NULL
        AND action = :action AND scope = :scope AND coalesce(category = :category, true)
        AND coalesce(image = :image, true)"""
_ON_POST_OR_GROUP = (
    "item_key = :key OR rulings.copy_group = ANY(CAST(:groups AS bigint[])) AND scope <> 'post'"
)
_LOG = """
    SELECT rulings.*, items.id AS post, items.status,
        coalesce(items.images->image->>'caption', nullif(items.caption, ''), items.text) AS caption
    FROM rulings LEFT JOIN items ON items.key = item_key
    WHERE {} ORDER BY rulings.id DESC LIMIT :limit"""
_LAST_OF = """rulings.id = ANY(ARRAY(
    WITH last AS (SELECT id, selection FROM rulings WHERE moderator = :who ORDER BY id DESC LIMIT 1)
    SELECT id FROM last
    UNION SELECT rulings.id FROM last JOIN rulings USING (selection) WHERE moderator = :who
))"""
_MOVE = """
    UPDATE rulings SET copy_group = :new WHERE copy_group = :old AND analysis_id = ANY(:analyses)
    RETURNING scope"""
_UNLINK = """
    INSERT INTO released SELECT analysis_id, copy_group FROM rulings
    WHERE item_key = ANY(:keys) AND coalesce(analysis_id, copy_group) IS NOT NULL;
    UPDATE rulings SET item_key = NULL, analysis_id = NULL, note = NULL, labels = NULL
    WHERE item_key = ANY(:keys)"""
_REACH = {
    "everywhere": "SELECT size FROM group_counts WHERE copy_group = :group",
    "channel": """SELECT count(*) FROM shown_pictures AS shown
        WHERE copy_group = :group AND channel = :channel AND origin = 'stream' AND NOT EXISTS (
            SELECT FROM post_pictures
            WHERE item_key = shown.item_key AND copy_group = :group AND image < shown.image
        )""",
}
_SUBJECT = """
    SELECT image, CASE WHEN image IS NULL THEN copy_group
        ELSE CAST(images->image->>'copy_group' AS bigint) END AS copy_group,
        channel, shown_rules(items, image)
    FROM items, decided_image(items, :scope, :image) AS image WHERE key = :key"""


def add(connection: Connection, labels: dict[str, str], **arguments: Any) -> int:
    """Call `record_decision` with these arguments, and return the number. Raises `UserError`."""
    corrected = json.dumps(labels) if labels else None
    return sql(connection, _ADD, labels=corrected, **arguments).scalar_one()


def repeated(
    connection: Connection,
    key: bytes,
    who: str,
    token: str,
    action: str,
    scope: Scope,
    category: str | None,
    image: int | None,
) -> int | None:
    """Return the number of the same decision, if this moderator has made it with this token."""
    values = {"who": who, "token": token, "action": action, "scope": scope, "category": category}
    return sql(connection, _REPEATED, key=key, image=image, **values).scalar()


def last_changed(connection: Connection, key: bytes, groups: Collection[int]) -> Row | None:
    """Return the decision on a post or its group that was last made or undone."""
    order = "ORDER BY greatest(decided_at, undone_at) DESC LIMIT 1"
    query = f"SELECT * FROM rulings WHERE {_ON_POST_OR_GROUP} {order}"
    return sql(connection, query, key=key, groups=list(groups)).first()


def subject(connection: Connection, key: bytes, scope: Scope, image: int | None) -> Row | None:
    """Return the `image`, `copy_group`, `channel` and `shown_rules` that a decision would have.

    Raises `UserError` if the post has no such image, or if one must be named.
    """
    return sql(connection, _SUBJECT, key=key, scope=scope, image=image).first()


def undo(connection: Connection, who: str, decision: int) -> None:
    sql(connection, "SELECT record_undo(:who, :decision)", who=who, decision=decision)


def standing(
    connection: Connection, keys: Collection[bytes], groups: Collection[int], ids: Collection[int]
) -> Iterator[tuple[bytes | None, int | None, Decision]]:
    """Yield the decisions on these posts and groups and with these ids, unless they are undone.

    The oldest comes first, each after the key of its post and its group.
    """
    wanted = {"keys": list(keys), "groups": list(groups), "ids": list(ids)}
    for key, group, *fields in sql(connection, _STANDING, **wanted):
        yield key and bytes(key), group, Decision(*fields)


def move(connection: Connection, analyses: Collection[int], old: int, new: int) -> bool:
    """Move the decisions on these pictures to another group. Tell whether any covers copies."""
    scopes = sql(connection, _MOVE, analyses=list(analyses), old=old, new=new).scalars()
    return any(scope != "post" for scope in scopes)


def moderator_of(connection: Connection, decision: int) -> str | None:
    return sql(connection, "SELECT moderator FROM rulings WHERE id = :id", id=decision).scalar()


def reach(connection: Connection, key: bytes, scope: Scope, image: int | None = None) -> int:
    """Count the stored posts that a decision on this post would cover."""
    if scope == "post" or not (about := subject(connection, key, scope, image)):
        return 1
    return (
        sql(connection, _REACH[scope], group=about.copy_group, channel=about.channel).scalar() or 1
    )


def log(connection: Connection, before: int | None, moderator: str, limit: int) -> Sequence[Row]:
    where = """(:before IS NULL OR rulings.id < :before)
        AND (:who = '' OR lower(moderator) = lower(:who))"""
    return sql(connection, _LOG.format(where), before=before, who=moderator, limit=limit).all()


def last_of(connection: Connection, who: str) -> Sequence[Row]:
    """Return a moderator's newest decision and the others of its selection, undone ones too."""
    return sql(connection, _LOG.format(_LAST_OF), who=who, limit=None).all()


def set_selection(connection: Connection, decision: int, selection: str) -> None:
    statement = "UPDATE rulings SET selection = :selection WHERE id = :id"
    sql(connection, statement, id=decision, selection=selection)


def bearing_on(connection: Connection, key: bytes, groups: Collection[int]) -> Sequence[Row]:
    """Return the newest decisions on a post and on its groups, undone ones too."""
    query = _LOG.format(_ON_POST_OR_GROUP)
    return sql(connection, query, key=key, groups=list(groups), limit=50).all()


def unlink(connection: Connection, keys: Collection[bytes]) -> None:
    """Take out what decisions say of erased posts.

    A group's decision stands for its other copies.
    """
    sql(connection, _UNLINK, keys=list(keys))
