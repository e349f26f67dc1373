"""Find posts by their captions, their texts and their authors' names, a page at a time."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, Row

from memesift_workers.store.database import sql
from memesift_workers.store.lexemes import as_name_query, as_tsquery
from memesift_workers.store.queries.tiles import SHOWN_COLUMNS, WORDS
from memesift_workers.store.search_index import author_digest

_AUTHORS = 5
_START = 2**63 - 1
_POSTS, _NAMES = "kind <> 'author'", "kind = 'author'"
# The index is slow for common words, and reading from the newest entry back is slow for rare ones.
# Left to choose, the planner reads far too many. So the newest are read first, and a second,
# longer run of them only if the first suggests that it will fill the page.
_WINDOWS = (3_000, 30_000)
_NEWEST = """(
    SELECT * FROM search_entries WHERE {0} AND id < :before ORDER BY id DESC LIMIT :window
) AS newest"""
# A copy group is found by the newest of its captions that match, so it is on one page only.
# `ts_match_vq` is `@@` without the index, which would be read again for each group.
_MATCHING = """
    WITH found AS MATERIALIZED (
        SELECT id, kind, copy_group FROM {1}
        WHERE words @@ CAST(:query AS tsquery) AND {0} AND id < :before
            AND (:scanned OR NOT scanned)
    ) SELECT id FROM (SELECT * FROM found ORDER BY id DESC OFFSET 0) AS found
    WHERE kind <> 'caption' OR (
        SELECT true FROM search_entries AS later
        WHERE later.copy_group = found.copy_group AND later.id > found.id
            AND later.kind = 'caption' AND (:scanned OR NOT scanned)
            AND ts_match_vq(words, CAST(:query AS tsquery)) LIMIT 1
    ) IS NULL ORDER BY id DESC LIMIT :limit"""
_HITS = f"""
    SELECT {SHOWN_COLUMNS}, CAST(NULL AS float) AS score, entry.copy_group AS found_group,
        CASE entry.kind WHEN 'author' THEN items.author WHEN 'text' THEN items.text
            ELSE {WORDS} END AS words,
        CASE entry.kind WHEN 'caption' THEN 'words' ELSE entry.kind END AS kind,
        coalesce(size, CASE WHEN NOT scanned THEN entry.posts END, 0) AS size, flagged
    FROM unnest(CAST(:ids AS bigint[])) WITH ORDINALITY AS found (id, place)
    JOIN search_entries AS entry USING (id)
    JOIN LATERAL (
        SELECT item_key, image FROM search_links WHERE digest = entry.digest
        ORDER BY item_key LIMIT 1
    ) AS shown ON true JOIN items ON items.key = shown.item_key
    LEFT JOIN group_counts ON group_counts.copy_group = entry.copy_group
        AND (entry.kind = 'caption' OR items.images = '[]' AND size = entry.posts)
    ORDER BY place"""


class Page(NamedTuple):
    """Some hits. `next` is the `before` that gives the following page, if there is one."""

    hits: Sequence[Row]
    next: int | None = None


def by_words(
    connection: Connection, words: str, limit: int, scanned: bool, before: int | None = None
) -> Page:
    """Find captions and texts, newest first. The first page starts with a few authors.

    Quotes keep a phrase together, `or` offers a choice and `-` leaves a word out.
    """
    authors = []
    if before is None:
        authors = _authors(connection, words, min(_AUTHORS, (limit + 1) // 2))
    room, start = limit - len(authors), _START if before is None else before
    ids = _matching(connection, _POSTS, as_tsquery(words), room + 1, scanned, start)
    hits = _hits(connection, authors + ids[:room])
    by_caption = {hit.key for hit in hits if hit.kind == "words"}
    hits = [hit for hit in hits if hit.kind != "text" or hit.size > 1 or hit.key not in by_caption]
    return Page(hits, [start, *ids][room] if len(ids) > room else None)


def by_author(connection: Connection, name: str, limit: int, before: int | None = None) -> Page:
    """Find the authors whose names hold these words, of which the last may be unfinished."""
    exact, start = _named(connection, name), _START if before is None else before
    first = exact if before is None else []
    room = limit - len(first)
    ids = _matching(connection, _NAMES, as_name_query(name, True), room + 2, False, start)
    ids = [each for each in ids if each not in exact]
    following = [start, *ids][room] if len(ids) > room else None
    return Page(_hits(connection, first + ids[:room]), following)


def _authors(connection: Connection, name: str, limit: int) -> list[int]:
    ids = _matching(connection, _NAMES, as_name_query(name, False), limit, False, _START)
    return list(dict.fromkeys(_named(connection, name) + ids))[:limit]


def _named(connection: Connection, name: str) -> list[int]:
    query = "SELECT id FROM search_entries WHERE digest = :digest"
    return list(sql(connection, query, digest=author_digest(name.strip())).scalars())


def _matching(
    connection: Connection, kinds: str, query: str, limit: int, scanned: bool, before: int
) -> list[int]:
    def among(entries: str, window: int = 0) -> list[int]:
        values = {"query": query, "scanned": scanned, "before": before, "window": window}
        statement = _MATCHING.format(kinds, entries.format(kinds))
        return list(sql(connection, statement, limit=limit, **values).scalars())

    if not query:
        return []
    for window in _WINDOWS:
        if len(ids := among(_NEWEST, window)) == limit:
            return ids
        if len(ids) * _WINDOWS[-1] < limit * window:
            break
    return among("search_entries")


def _hits(connection: Connection, ids: list[int]) -> Sequence[Row]:
    return sql(connection, _HITS, ids=ids).all() if ids else []
