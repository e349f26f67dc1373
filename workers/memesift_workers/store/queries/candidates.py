"""Look up the groups and families that memes may belong to."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection, CursorResult

from memesift_models.bundles.manifest import Thresholds
from memesift_workers.domain.grouping.candidates import (
    MOST_FAMILIES,
    Newcomer,
    likeliest_groups,
    nearest_families,
)
from memesift_workers.domain.grouping.matching import Candidate, Candidates, Member
from memesift_workers.store.bulk import as_text, as_vector
from memesift_workers.store.copy_groups import stored_lines
from memesift_workers.store.database import sql

# At the index's usual breadth of 40, one family in fifteen is missed among 180,000.
_FAMILIES = f"""
    SET LOCAL hnsw.ef_search = 128;
    SELECT nth, first.id, family, NULL AS picture_cosine, 0 AS shared_keys,
        CASE WHEN template = :template THEN -distance END AS template_cosine
    FROM unnest(CAST(:templates AS halfvec[])) WITH ORDINALITY AS asked (asked_template, nth),
    LATERAL (
        SELECT id, template, vector <#> asked_template AS distance
        FROM families ORDER BY distance LIMIT {MOST_FAMILIES}
    ) AS nearest,
    LATERAL (
        SELECT id, family FROM copy_groups WHERE family = nearest.id ORDER BY id LIMIT 1
    ) AS first"""
# A stock phrase is a key of very many groups, so only the newest are read. The older ones are
# still found by their other keys.
_GROUPS = """
    SELECT nth, id, shared_keys,
        CASE WHEN template = :template THEN -(template_vector <#> asked_template) END
            AS template_cosine,
        CASE WHEN fingerprint = :fingerprint THEN -(vector <#> asked_picture) END AS picture_cosine
    FROM unnest(CAST(:templates AS halfvec[]), CAST(:pictures AS halfvec[]), CAST(:keys AS text[]))
        WITH ORDINALITY AS asked (asked_template, asked_picture, keys, nth),
    LATERAL (
        SELECT copy_group, count(*) AS shared_keys FROM unnest(CAST(keys AS bigint[])) AS wanted,
        LATERAL (
            SELECT copy_group FROM group_keys WHERE key = wanted ORDER BY copy_group DESC LIMIT 100
        ) AS filed
        GROUP BY copy_group ORDER BY shared_keys DESC, copy_group LIMIT 200
    ) AS found JOIN copy_groups ON id = copy_group"""
_FIRST_MEMBERS = (
    "SELECT id, family, image_sha256, lines, unread FROM copy_groups WHERE id = ANY(:ids)"
)
_SINCE = """
    SELECT id, family, image_sha256, lines, unread, fingerprint, template,
        halfvec_send(vector) AS vector, halfvec_send(template_vector) AS template_vector,
        NOT EXISTS (SELECT FROM copy_groups WHERE family = new.family AND id < new.id) AS starts
    FROM copy_groups AS new WHERE id > :last ORDER BY id"""


def look_up(
    connection: Connection, members: Sequence[Member], thresholds: Thresholds
) -> list[Candidates]:
    """Return each member's candidates. One bundle must have made all the members' vectors."""
    if not members:
        return []

    def choose(rows: CursorResult, rule: Callable[..., list]) -> list[list]:
        by_member: list[list] = [[] for _ in members]
        for row in rows:
            by_member[row.nth - 1].append(row)
        return [rule(found, thresholds) for found in by_member]

    values: dict[str, Any] = {"template": members[0].template}
    values["templates"] = [as_text(each.template_vector) for each in members]
    families = choose(sql(connection, _FAMILIES, **values), nearest_families)
    asked = map(Member.asks_for, members, ([row.family for row in rows] for rows in families))
    values["keys"] = [f"{{{','.join(map(str, keys))}}}" for keys in asked]
    values["pictures"] = [as_text(each.vector) for each in members]
    values["fingerprint"] = members[0].fingerprint
    groups = choose(sql(connection, _GROUPS, **values), likeliest_groups)

    ids = list({row.id for rows in groups + families for row in rows})
    firsts = {
        row.id: (row.id, row.family, row.image_sha256, stored_lines(row), row.unread)
        for row in sql(connection, _FIRST_MEMBERS, ids=ids)
    }

    def described(rows: list) -> list[Candidate]:
        return [
            Candidate(*firsts[row.id], row.template_cosine, row.picture_cosine, row.shared_keys)
            for row in rows
            if row.id in firsts  # it may have been swept away since
        ]

    return list(map(Candidates, map(described, groups), map(described, families)))


def last_group(connection: Connection) -> int:
    """Return the highest id. Groups start under a lock, so no lower one can still appear."""
    return sql(connection, "SELECT coalesce(max(id), 0) FROM copy_groups").scalar_one()


def groups_since(connection: Connection, last: int) -> list[Newcomer]:
    groups = []
    for row in sql(connection, _SINCE, last=last):
        picture = (row.fingerprint, as_vector(row.vector))
        template = (row.template, as_vector(row.template_vector))
        first = Member(row.image_sha256, stored_lines(row), row.unread, *picture, *template)
        groups.append(Newcomer(row.id, row.family, first, row.starts))
    return groups
