"""The index of captions, texts and authors' names, which is written with the posts.

Posts that say the same in one copy group share a row of `search_entries`, so a wave costs a search
no more than one post. `search_links` says which posts those are, and an entry goes with the last.
"""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from pydantic_core import to_json
from sqlalchemy import Connection

from memesift_workers.domain.posts import Post
from memesift_workers.store.bulk import as_bytea
from memesift_workers.store.database import sql
from memesift_workers.store.lexemes import as_tsvector

Kind = Literal["caption", "text", "author"]

# A post has at most this many entries: its pictures' captions, its text and its author.
_MOST_ENTRIES = 64
_UNLINK = "DELETE FROM search_links WHERE item_key = ANY(:keys) RETURNING digest"
# Every transaction locks the entries in the same order, so that no two can deadlock.
_WRITE = """
    INSERT INTO search_entries (id, digest, kind, scanned, copy_group, words, posts)
    SELECT coalesce(id, fresh), digest, kind, scanned, copy_group, words, posts FROM (
        SELECT *, nextval('search_entries_id_seq') AS fresh
        FROM json_populate_recordset(CAST(NULL AS search_entries), :entries)
    ) AS numbered ORDER BY digest
    ON CONFLICT (digest) DO UPDATE SET posts = search_entries.posts + excluded.posts;
    DELETE FROM search_entries WHERE digest = ANY(CAST(:left AS bytea[])) AND posts <= 0;
    INSERT INTO search_links
    SELECT * FROM json_populate_recordset(CAST(NULL AS search_links), :links)"""
_TAKE_BACKLOG = """
    WITH taken AS (
        DELETE FROM search_backlog WHERE place = ANY(ARRAY(
            SELECT place FROM search_backlog ORDER BY place LIMIT :n FOR UPDATE SKIP LOCKED
        )) RETURNING *
    ) SELECT item_key, place, coalesce(origin = 'scan', false)
    FROM taken LEFT JOIN items ON key = item_key ORDER BY place"""


class Listed(NamedTuple):
    """A post to index. `place` is its place in the backlog, which makes its entries the older."""

    post: Post | None
    scanned: bool = False
    place: int | None = None


class _Piece(NamedTuple):
    kind: Kind
    text: str
    copy_group: int | None = None
    image: int | None = None


def update(
    connection: Connection,
    stored: Mapping[bytes, Post],
    changed: Mapping[bytes, Post],
    scanned: bool,
) -> None:
    """Index those of the changed posts whose words or groups differ from the stored ones'."""
    differing = (key for key, post in changed.items() if _pieces(post) != _pieces(stored.get(key)))
    replace(connection, {key: Listed(changed[key], scanned) for key in differing})


def delete_of(connection: Connection, keys: Collection[bytes]) -> None:
    replace(connection, dict.fromkeys(keys, Listed(None)))


def replace(connection: Connection, posts: Mapping[bytes, Listed]) -> None:
    """Make the index say what these posts say now. The caller must hold their locks."""
    if not posts:
        return
    left = Counter(map(bytes, sql(connection, _UNLINK, keys=list(posts)).scalars()))
    # The row of an entry that only loses posts is never inserted, but it must be a valid one.
    entries: dict[bytes, dict] = {
        digest: {"kind": "", "scanned": False, "words": "", "posts": -count}
        for digest, count in left.items()
    }
    links: dict[tuple[bytes, bytes], int | None] = {}
    for key, (post, scanned, place) in posts.items():
        for nth, piece in enumerate(_pieces(post)):
            digest = _digest(piece, key, scanned)
            if (key, digest) in links:
                continue
            if digest not in entries:
                if not (words := as_tsvector(piece.text)) and piece.kind != "author":
                    continue
                entries[digest] = {
                    "id": place and nth - place * _MOST_ENTRIES,
                    "kind": piece.kind,
                    "scanned": scanned,
                    "copy_group": piece.copy_group,
                    "words": words,
                    "posts": 0,
                }
            entries[digest]["posts"] += 1
            links[key, digest] = piece.image
    rows = [row | {"digest": as_bytea(digest)} for digest, row in entries.items() if row["posts"]]
    linked = [
        {"item_key": as_bytea(key), "digest": as_bytea(digest), "image": image}
        for (key, digest), image in links.items()
    ]
    values = {"entries": to_json(rows).decode(), "links": to_json(linked).decode()}
    sql(connection, _WRITE, left=list(left), **values)


def author_digest(name: str) -> bytes:
    return _digest(_Piece("author", name), b"", False)


def take_backlog(connection: Connection, limit: int) -> list[tuple[bytes, int, bool]]:
    """Take the newest posts that an upgrade has listed: each key, place, and if it is a scan."""
    taken = sql(connection, _TAKE_BACKLOG, n=limit)
    return [(bytes(key), place, scanned) for key, place, scanned in taken]


def backlog(connection: Connection) -> int:
    """Return about how many posts are yet to be indexed. It is 0 only once none is."""
    query = "SELECT max(place) - min(place) + 1 FROM search_backlog"
    return sql(connection, query).scalar() or 0


def _pieces(post: Post | None) -> list[_Piece]:
    if post is None or post.finding.status == "deleted":
        return []
    finding = post.finding
    pieces = [
        _Piece("author", finding.author or ""),
        _Piece("text", post.text or "", finding.copy_group),
        *(
            _Piece("caption", each.caption or "", each.copy_group, nth if post.pictures else None)
            for nth, each in enumerate(finding.each_picture())
        ),
    ]
    return [each for each in pieces if each.text]


def _digest(piece: _Piece, key: bytes, scanned: bool) -> bytes:
    """Name an entry. Words that are in no copy group share it with no other post."""
    among = "" if piece.kind == "author" else piece.copy_group or key.hex()
    return hashlib.sha256(f"{piece.kind}:{scanned:d}:{among}:{piece.text}".encode()).digest()[:16]
