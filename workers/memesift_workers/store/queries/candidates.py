"""Look up the groups and families that memes may belong with."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, CursorResult

from memesift_models.bundles.manifest import Thresholds
from memesift_workers.domain.grouping.matching import (
    COPY_SLACK,
    MOST_FAMILIES,
    MOST_GROUPS,
    Anchor,
    Candidates,
    GroupMatcher,
    Match,
    Member,
)
from memesift_workers.domain.grouping.newcomers import Newcomer
from memesift_workers.store import previews
from memesift_workers.store.bulk import as_text, as_vector
from memesift_workers.store.copy_groups import stored_lines
from memesift_workers.store.database import sql

# At the index's usual breadth of 40, one family in fifteen is missed among 180,000.
_FAMILIES = f"""
    SET LOCAL hnsw.ef_search = 128;
    SELECT nth, first.id, family, image_sha256, caption, lines, unread, -distance
        AS template_cosine, NULL AS picture_cosine, 0 AS shared
    FROM unnest(CAST(:looks AS halfvec[])) WITH ORDINALITY AS asked (looks, nth),
    LATERAL (
        SELECT id, template, vector <#> looks AS distance
        FROM families ORDER BY distance LIMIT {MOST_FAMILIES}
    ) AS nearest,
    LATERAL (SELECT * FROM copy_groups WHERE family = nearest.id ORDER BY id LIMIT 1) AS first
    WHERE nearest.template = :template AND -distance >= :least ORDER BY distance"""
# A stock phrase is a key of very many groups. Their other keys still find them.
_GROUPS = f"""
    SELECT nth, likeliest.*
    FROM unnest(CAST(:looks AS halfvec[]), CAST(:vectors AS halfvec[]), CAST(:keys AS text[]))
        WITH ORDINALITY AS asked (looks, own, keys, nth),
    LATERAL (
        SELECT * FROM (
            SELECT id, family, image_sha256, caption, lines, unread, shared,
                CASE WHEN template = :template THEN -(template_vector <#> looks) END
                    AS template_cosine,
                CASE WHEN fingerprint = :fingerprint THEN -(vector <#> own) END AS picture_cosine
            FROM (
                SELECT copy_group, count(*) AS shared FROM unnest(CAST(keys AS bigint[])) AS wanted,
                LATERAL (
                    SELECT copy_group FROM group_keys WHERE key = wanted
                    ORDER BY copy_group DESC LIMIT 100
                ) AS filed
                GROUP BY copy_group ORDER BY shared DESC, copy_group LIMIT 200
            ) AS found JOIN copy_groups ON id = copy_group
        ) AS measured
        WHERE coalesce(template_cosine >= :least, picture_cosine >= :least_same)
        ORDER BY shared DESC, picture_cosine DESC LIMIT {MOST_GROUPS}
    ) AS likeliest ORDER BY shared DESC, picture_cosine DESC"""
_SINCE = """
    SELECT id, family, image_sha256, caption, lines, unread, fingerprint, template,
        halfvec_send(vector) AS vector, halfvec_send(template_vector) AS looks,
        NOT EXISTS (SELECT FROM copy_groups WHERE family = own.family AND id < own.id) AS starts
    FROM copy_groups AS own WHERE id > :last ORDER BY id"""


def look_up(
    connection: Connection, members: Sequence[Member], least: Thresholds
) -> list[Candidates]:
    """One bundle must have made all their vectors."""
    if not members:
        return []
    values = {"template": members[0].template, "least": least.family - COPY_SLACK}
    values["looks"] = [as_text(each.template_vector) for each in members]
    families = _anchors(sql(connection, _FAMILIES, **values), len(members))
    asked = map(Member.asks_for, members, families)
    values["keys"] = [f"{{{','.join(map(str, keys))}}}" for keys in asked]
    values["vectors"] = [as_text(each.vector) for each in members]
    values |= {"fingerprint": members[0].fingerprint, "least_same": least.copy_group}
    return list(
        map(Candidates, _anchors(sql(connection, _GROUPS, **values), len(members)), families)
    )


def matcher(
    connection: Connection, member: Member, least: Thresholds, jpegs: Mapping[str, bytes]
) -> GroupMatcher:
    """`jpegs` are the previews that the store does not have yet, this member's among them."""
    return GroupMatcher(member, least, lambda sha: jpegs.get(sha) or previews.read(connection, sha))


def match(
    connection: Connection, member: Member, least: Thresholds, jpegs: Mapping[str, bytes]
) -> Match:
    return matcher(connection, member, least, jpegs).match(*look_up(connection, [member], least))


def last_group(connection: Connection) -> int:
    """Groups start under `Lock.GROUPING`, so none with a lower id can still appear."""
    return sql(connection, "SELECT coalesce(max(id), 0) FROM copy_groups").scalar_one()


def groups_since(connection: Connection, last: int) -> list[Newcomer]:
    groups = []
    for row in sql(connection, _SINCE, last=last):
        vectors = (row.fingerprint, as_vector(row.vector), row.template, as_vector(row.looks))
        first = Member(row.image_sha256, stored_lines(row), row.unread, *vectors)
        groups.append(Newcomer(row.id, row.family, first, row.starts))
    return groups


def _anchors(rows: CursorResult, count: int) -> list[list[Anchor]]:
    anchors: list[list[Anchor]] = [[] for _ in range(count)]
    for row in rows:
        about = (row.id, row.family, row.image_sha256, stored_lines(row), row.unread)
        anchors[row.nth - 1].append(
            Anchor(*about, row.template_cosine, row.picture_cosine, row.shared)
        )
    return anchors
