"""The `post_history` table: every revision of every post, and who split it off or escalated it.

Rows are only added. A delete takes the post's words out of them, and only erasing removes them.
The `history` view joins them with the decisions and the reports.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

from pydantic_core import to_json
from sqlalchemy import Connection, Row

from memesift_workers.domain.circumstances import category_in
from memesift_workers.domain.messages import as_time
from memesift_workers.domain.posts import Post
from memesift_workers.store import tallies
from memesift_workers.store.bulk import as_bytea
from memesift_workers.store.database import sql
from memesift_workers.store.posts import digest_of
from memesift_workers.store.tables import post_history

_MOST_STRIKES = 1_000
_COLUMNS = ", ".join(each.name for each in post_history.c if each.name != "id")
_ADD = f"""
    INSERT INTO post_history ({_COLUMNS})
    SELECT {_COLUMNS} FROM json_populate_recordset(CAST(NULL AS post_history), :rows)"""
_ADD_SPLIT = """
    INSERT INTO post_history (at, item_key, event, moderator, copy_group)
    VALUES (clock_timestamp(), :key, 'split', :who, :group)"""
_ADD_ESCALATION = """
    INSERT INTO post_history (at, item_key, event, moderator, note)
    VALUES (clock_timestamp(), :key, :event, :who, :note) RETURNING id"""
_COUNTED = """
    SELECT counted.* FROM unnest(CAST(:keys AS bytea[])) AS key, LATERAL (
        SELECT item_key, first_seen_at, status, action, emotion, risk, text_only FROM post_history
        WHERE item_key = key AND status <> 'deleted' ORDER BY id DESC LIMIT 1
    ) AS counted"""
# A deleted post's verdict cannot change any more, so its strike ends when its removal is undone.
_STRIKES = """
    SELECT (SELECT count(*) FROM (
        SELECT FROM counted_verdicts AS counted JOIN items ON key = item_key
        WHERE counted.author_key = asked.author AND counted.action = 'remove' AND (
            items.status <> 'deleted' OR held_removal @> '{"automatic": true}' OR EXISTS (
                SELECT FROM jsonb_array_elements(held_removal->'decisions') AS held
                JOIN rulings ON rulings.id = CAST(held AS bigint) WHERE undone_at IS NULL
            )
        ) LIMIT :most
    ) AS strikes) FROM unnest(CAST(:authors AS bytea[])) WITH ORDINALITY AS asked (author, nth)
    ORDER BY nth"""
_CLEAR = """
    UPDATE post_history SET caption = NULL, text = NULL, note = NULL
    WHERE item_key = ANY(:keys) AND coalesce(caption, text, note) IS NOT NULL"""


def add(
    connection: Connection, revisions: Sequence[tuple[bytes, Post]], stored: Mapping[bytes, Post]
) -> None:
    """Append posts' new revisions in order, and move each post in the tallies.

    `stored` holds the posts as they were before. A post's words are kept with each new edition,
    unless a delete follows.
    """
    if not revisions:
        return
    editions = {key: post.edition for key, post in stored.items()}
    deleted_at = {key: n for n, (key, p) in enumerate(revisions) if p.finding.status == "deleted"}
    leaving = _counted(
        connection, {k for k, p in revisions if k in stored and p.finding.status != "deleted"}
    )
    removed = {bytes(row["item_key"]): row["action"] == "remove" for row in leaving}
    rows, counted = [], {}
    for nth, (key, post) in enumerate(revisions):
        with_words = editions.get(key) != post.edition and nth > deleted_at.get(key, -1)
        rows.append(row := _row(key, post, with_words))
        editions[key] = post.edition
        if post.finding.status != "deleted":
            counted[key] = row
            if (is_removed := post.finding.action == "remove") != removed.get(key, False):
                row["change"], removed[key] = "removed" if is_removed else "restored", is_removed
    tallies.move(connection, leaving, counted.values())
    sql(connection, _ADD, rows=to_json(rows).decode())


def add_split(connection: Connection, key: bytes, who: str, copy_group: int) -> None:
    sql(connection, _ADD_SPLIT, key=key, who=who, group=copy_group)


def add_escalation(
    connection: Connection,
    key: bytes,
    event: Literal["escalation", "hand_back"],
    who: str,
    note: str | None,
) -> int:
    return sql(connection, _ADD_ESCALATION, key=key, event=event, who=who, note=note).scalar_one()


def strikes(connection: Connection, authors: Collection[str]) -> dict[str | None, int]:
    """Count each author's posts that are removed, or were when they were deleted, up to 1,000."""
    found = sql(connection, _STRIKES, authors=list(map(digest_of, authors)), most=_MOST_STRIKES)
    return dict(zip(authors, found.scalars(), strict=True))


def of_post(connection: Connection, key: bytes, limit: int) -> Sequence[Row]:
    """Return the newest rows of the `history` view for one post, oldest first."""
    query = "SELECT * FROM post_events WHERE item_key = :key ORDER BY at DESC LIMIT :limit"
    return sql(connection, query, key=key, limit=limit).all()[::-1]


def clear_words(connection: Connection, keys: Collection[bytes]) -> None:
    sql(connection, _CLEAR, keys=list(keys))


def delete_of(connection: Connection, keys: Collection[bytes]) -> None:
    """Delete these posts' rows, and take the posts out of the tallies."""
    tallies.move(connection, _counted(connection, keys), ())
    sql(connection, "DELETE FROM post_history WHERE item_key = ANY(:keys)", keys=list(keys))


def _counted(connection: Connection, keys: Collection[bytes]) -> list[dict[str, Any]]:
    """Return the revision by which each post counts: its last, apart from a delete."""
    return [row._asdict() for row in sql(connection, _COUNTED, keys=list(keys))] if keys else []


def _row(key: bytes, post: Post, with_words: bool) -> dict[str, Any]:
    finding = post.finding
    codes = [reason.code for reason in finding.reasons]
    category = finding.statement.category if finding.statement else category_in(codes)
    return {
        **{name: getattr(finding, name) for name in ("status", "action", "source", "copy_group")},
        **({"caption": post.captions, "text": post.text} if with_words else {}),
        "at": post.decided_at,
        "item_key": as_bytea(key),
        "event": "verdict",
        "revision": post.revision,
        "reasons": codes,
        "category": category if finding.action == "remove" else None,
        "author_key": as_bytea(digest_of(finding.author)),
        "first_seen_at": post.first_seen_at,
        "created_time": as_time(finding.created_at),
        "emotion": (finding.labels or {}).get("emotion", {}).get("label"),
        "risk": finding.risk,
        "text_only": post.is_text_only,
    }
