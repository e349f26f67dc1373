"""Put a picture in its copy group and its family.

A group is measured by its first member, which never changes. So groups cannot chain, a wave of
any size costs one row, and ids are stable.
"""

from collections.abc import Mapping

import numpy as np
from pgvector import HalfVector
from sqlalchemy import Connection, Row, insert

from memesift_models.manifest import Manifest
from memesift_workers.grouping import keys
from memesift_workers.grouping.margins import Line
from memesift_workers.grouping.matching import Anchor, Match, Member, match
from memesift_workers.grouping.wording import core_letters
from memesift_workers.store import previews
from memesift_workers.store.database import sql
from memesift_workers.store.tables import copy_groups, families

# A copy's words vouch for it, so it may lie further from its original than a family allows.
_COPY_SLACK = 0.1

_NEAR_FAMILIES = """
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


def look_up(
    connection: Connection, member: Member, manifest: Manifest, jpegs: Mapping[str, bytes]
) -> Match:
    """`jpegs` are the previews that the store does not have yet, this member's among them."""
    least, looks = manifest.thresholds, _text(member.template_vector)
    lenient = least.family - _COPY_SLACK
    near = sql(
        connection, _NEAR_FAMILIES, vector=looks, template=member.template, least=lenient
    ).all()
    candidates = sql(
        connection,
        _CANDIDATES,
        keys=keys.asked_for(core_letters(member.lines), [each.family for each in near]),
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
    lines = [Line(*line) for line in row.lines or [[row.caption or ""]]]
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
    row = vars(member) | {
        "family": family,
        "caption": " ".join(each.text for each in member.lines).strip(),
    }
    group = connection.execute(insert(copy_groups).returning(copy_groups.c.id), row).scalar_one()
    filing = "INSERT INTO group_keys SELECT unnest(CAST(:keys AS bigint[])), :id"
    sql(connection, filing, keys=keys.filed_under(core_letters(member.lines), family), id=group)
    return group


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
