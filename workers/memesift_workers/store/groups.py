"""Put a picture in its copy group and its family.

A group is measured by its first member, which never changes. So groups cannot chain, a wave of
any size costs one row, and ids are stable.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pgvector import HalfVector
from sqlalchemy import Connection, Row, insert, select, update

from memesift_models.manifest import TEMPLATE_WIDTH, Manifest
from memesift_workers.grouping import keys
from memesift_workers.grouping.margins import Line
from memesift_workers.grouping.matching import Anchor, Match, Member, match
from memesift_workers.grouping.wording import core_letters
from memesift_workers.store import previews
from memesift_workers.store.database import sql
from memesift_workers.store.tables import analyses, copy_groups, families

# A copy's words vouch for it, so it may lie further from its original than a family allows.
_COPY_SLACK = 0.1

# At the index's usual breadth of 40, one family in fifteen is missed among 180,000.
_NEAR_FAMILIES = """
    SET LOCAL hnsw.ef_search = 128;
    SELECT first.id, family, image_sha256, caption, lines, unread, -distance AS likeness,
        NULL AS sameness
    FROM (
        SELECT id, template, vector <#> CAST(:vector AS halfvec) AS distance
        FROM families ORDER BY distance LIMIT 3
    ) AS nearest JOIN LATERAL (
        SELECT * FROM copy_groups WHERE family = nearest.id ORDER BY id LIMIT 1
    ) AS first ON true
    WHERE nearest.template = :template AND -distance >= :least ORDER BY distance"""
# A stock phrase is a key of very many groups. Their other keys still find them.
_CANDIDATES = """
    SELECT * FROM (
        SELECT id, family, image_sha256, caption, lines, unread, shared,
            CASE WHEN template = :template THEN -(template_vector <#> CAST(:looks AS halfvec)) END
                AS likeness,
            CASE WHEN fingerprint = :fingerprint THEN -(vector <#> CAST(:vector AS halfvec)) END
                AS sameness
        FROM (
            SELECT copy_group, count(*) AS shared FROM unnest(CAST(:keys AS bigint[])) AS asked,
            LATERAL (
                SELECT copy_group FROM group_keys WHERE key = asked ORDER BY copy_group DESC
                    LIMIT 100
            ) AS filed
            GROUP BY copy_group ORDER BY shared DESC, copy_group LIMIT 200
        ) AS found JOIN copy_groups ON id = copy_group
    ) AS measured WHERE coalesce(likeness >= :least, sameness >= :least_same)
    ORDER BY shared DESC, sameness DESC LIMIT 24"""
_FILE = "INSERT INTO group_keys SELECT unnest(CAST(:keys AS bigint[])), :id"
_UNFILE = "DELETE FROM group_keys WHERE key = ANY(:keys) AND copy_group = :id"
_DROP_GROUP = """
    DELETE FROM variants WHERE original = :id OR variant = :id;
    DELETE FROM group_counts WHERE copy_group = :id;
    UPDATE rulings SET copy_group = NULL WHERE copy_group = :id;
    DELETE FROM copy_groups WHERE id = :id"""
_PASS_ON_FAMILY = """
    DELETE FROM families WHERE id = :id AND NOT EXISTS (SELECT FROM copy_groups WHERE family = :id);
    UPDATE families SET template = first.template, vector = first.template_vector
    FROM (SELECT * FROM copy_groups WHERE family = :id ORDER BY id LIMIT 1) AS first
    WHERE families.id = :id AND first.id >= :group"""


def look_up(
    connection: Connection, member: Member, manifest: Manifest, jpegs: Mapping[str, bytes]
) -> Match:
    """`jpegs` are the previews that the store does not have yet, this member's among them."""
    least, looks = manifest.thresholds, _text(member.template_vector)
    lenient = least.family - _COPY_SLACK
    near = sql(
        connection, _NEAR_FAMILIES, vector=looks, template=member.template, least=lenient
    ).all()
    # A line that is marginal here may have been part of the first member's caption.
    cores = {core_letters(member.lines), core_letters([Line(line.text) for line in member.lines])}
    candidates = sql(
        connection,
        _CANDIDATES,
        keys=list(
            {key for core in cores for key in keys.asked_for(core, [r.family for r in near])}
        ),
        looks=looks,
        vector=_text(member.vector),
        template=member.template,
        fingerprint=member.fingerprint,
        least=lenient,
        least_same=least.copy_group,
    ).all()
    return match(
        member,
        [_anchor(row) for row in candidates],
        [_anchor(row) for row in near],
        least,
        lambda sha: jpegs.get(sha) or previews.read(connection, sha),
    )


def _anchor(row: Row) -> Anchor:
    lines = _lines(row)
    return Anchor(
        row.id, row.family, row.image_sha256, lines, row.unread, row.likeness, row.sameness
    )


def place(
    connection: Connection, member: Member, manifest: Manifest, jpegs: Mapping[str, bytes]
) -> tuple[int, int]:
    """The copy group and the family. Hold `Lock.GROUPING`, so that copies seen at once meet."""
    found = look_up(connection, member, manifest, jpegs)
    own = {"template": member.template, "vector": member.template_vector}
    family = (
        found.family or connection.execute(insert(families).returning(families.c.id), own).one().id
    )
    if found.copy_group:
        adopt(connection, member, found.copy_group)
        return found.copy_group, family
    group = start_group(connection, member, family)
    links = [(each, group) for each in found.originals] + [(group, each) for each in found.variants]
    for original, variant in links:
        sql(connection, "INSERT INTO variants VALUES (:a, :b)", a=original, b=variant)
    return group, family


def start_group(connection: Connection, member: Member, family: int) -> int:
    adding = insert(copy_groups).returning(copy_groups.c.id)
    group = connection.execute(adding, _as_anchor(member) | {"family": family}).scalar_one()
    _file(connection, _FILE, group, member.lines, family)
    return group


def stored_member(analysis: Row) -> Member:
    """From a row of `analyses`. One of the first schema has no lines and no template vector."""
    return Member(
        analysis.image_sha256,
        _lines(analysis),
        analysis.unread or analysis.partial,
        analysis.fingerprint,
        np.array(analysis.picture_vector),
        analysis.template or "",
        np.array(analysis.template_vector or [0.0] * TEMPLATE_WIDTH),
    )


def pass_on(connection: Connection, group: int) -> None:
    """Its first member has gone. The next takes its place, or the group goes too."""
    old = connection.execute(select(copy_groups).filter_by(id=group)).one()
    _file(connection, _UNFILE, group, _lines(old), old.family)
    following = select(analyses).filter_by(copy_group=group).order_by(analyses.c.id).limit(1)
    if heir := connection.execute(following).first():
        member = stored_member(heir)
        connection.execute(update(copy_groups).filter_by(id=group), _as_anchor(member))
        _file(connection, _FILE, group, member.lines, old.family)
    else:
        sql(connection, _DROP_GROUP, id=group)
    sql(connection, _PASS_ON_FAMILY, id=old.family, group=group)


def _as_anchor(member: Member) -> dict[str, Any]:
    return vars(member) | {"caption": " ".join(each.text for each in member.lines).strip()}


def _file(
    connection: Connection, statement: str, group: int, lines: list[Line], family: int
) -> None:
    sql(connection, statement, keys=keys.filed_under(core_letters(lines), family), id=group)


def _lines(row: Row) -> list[Line]:
    return [Line(*line) for line in row.lines or [[row.caption or ""]]]


def adopt(connection: Connection, member: Member, group: int) -> None:
    """A group and a family that another bundle made take this member's vectors, and live on."""
    sql(
        connection,
        """WITH adopted AS (
            UPDATE copy_groups SET template = :template, template_vector = :looks,
                fingerprint = :fingerprint, vector = :vector
            WHERE id = :id AND template IS DISTINCT FROM :template RETURNING family
        )
        UPDATE families SET template = :template, vector = :looks
        WHERE id = (SELECT family FROM adopted) AND template IS DISTINCT FROM :template""",
        id=group,
        template=member.template,
        fingerprint=member.fingerprint,
        looks=_text(member.template_vector),
        vector=_text(member.vector),
    )


def _text(vector: np.ndarray) -> str:
    return HalfVector(vector).to_text()
