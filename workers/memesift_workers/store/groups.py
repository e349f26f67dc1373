"""Put a picture in its copy group and its family.

A group is measured by its first member, which never changes. So groups cannot chain, a wave of
any size costs one row, and ids are stable.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pgvector import HalfVector
from sqlalchemy import Connection, insert

from memesift_models.manifest import Manifest
from memesift_workers.grouping import keys
from memesift_workers.grouping.margins import Line
from memesift_workers.grouping.wording import Relation, are_alike, core_letters, relation
from memesift_workers.store import previews
from memesift_workers.store.database import sql
from memesift_workers.store.tables import copy_groups, families

# A copy's words vouch for it, so it may lie further from its original than a family allows.
_COPY_SLACK = 0.2
_VOUCHING_LETTERS = 8
_LOOKS = 2

_NEAR_FAMILIES = """
    SELECT id, -distance AS likeness FROM (
        SELECT id, template, vector <#> CAST(:vector AS halfvec) AS distance
        FROM families ORDER BY distance LIMIT 3
    ) AS nearest WHERE template = :template AND -distance >= :least"""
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


@dataclass(frozen=True)
class Member:
    image_sha256: str
    lines: list[Line]
    unread: bool
    """What was left unread could be anything, so words alone never make such a picture a copy."""
    fingerprint: str
    vector: np.ndarray
    template: str
    template_vector: np.ndarray


class Match(NamedTuple):
    family: int | None
    copy_group: int | None
    originals: list[int]
    """Groups that it adds words to."""
    variants: list[int]
    """Groups that add words to it."""


def look_up(
    connection: Connection, member: Member, manifest: Manifest, jpegs: Mapping[str, bytes]
) -> Match:
    """`jpegs` are the previews that the store does not have yet, this member's among them."""
    least, core = manifest.thresholds, core_letters(member.lines)
    looks, lenient = _text(member.template_vector), least.family - _COPY_SLACK
    near = sql(
        connection, _NEAR_FAMILIES, vector=looks, template=member.template, least=lenient
    ).all()
    candidates = sql(
        connection,
        _CANDIDATES,
        keys=keys.asked_for(core, [family.id for family in near]),
        looks=looks,
        vector=_text(member.vector),
        template=member.template,
        fingerprint=member.fingerprint,
        least=lenient,
        least_same=least.copy_group,
    ).all()
    related: dict[Relation, list[Any]] = {each: [] for each in Relation}
    doubtful = []
    for group in candidates:
        lines = [Line(*line) for line in group.lines or [[group.caption or ""]]]
        kind = relation(member.lines, lines)
        if min(len(core), len(core_letters(lines))) < _VOUCHING_LETTERS:
            same_picture = (group.sameness or 0) >= least.copy_group
            if (group.likeness or 1) < least.family or (kind is Relation.SAME and not same_picture):
                continue
        if kind is Relation.SAME and (member.unread or group.unread):
            kind = Relation.ADDS_WORDS if member.unread else Relation.DROPS_WORDS
        related[kind].append(group)
        if are_alike(member.lines, lines) and _can_be_seen(lines, group.unread):
            doubtful.append((group, lines))
    if copies := related[Relation.SAME]:
        best = max(copies, key=lambda group: (round(group.likeness or 0, 1), -group.id))
        return Match(best.family, best.id, [], [])
    for group, lines in doubtful[: _LOOKS * _can_be_seen(member.lines, member.unread)]:
        from memesift_workers.grouping.pixels import look_the_same  # OpenCV is slow to load

        theirs = jpegs.get(group.image_sha256) or previews.read(connection, group.image_sha256)
        if theirs and look_the_same(jpegs[member.image_sha256], member.lines, theirs, lines):
            return Match(group.family, group.id, [], [])
    family = near[0].id if near and near[0].likeness >= least.family else None
    adds, drops = ([g.id for g in related[k]] for k in (Relation.ADDS_WORDS, Relation.DROPS_WORDS))
    return Match(family, None, adds, drops)


def place(
    connection: Connection, member: Member, manifest: Manifest, jpegs: Mapping[str, bytes]
) -> tuple[int, int]:
    """The copy group and the family. Hold `Lock.GROUPING`, so that copies seen at once meet."""
    match = look_up(connection, member, manifest, jpegs)
    own = {"template": member.template, "vector": member.template_vector}
    family = (
        match.family or connection.execute(insert(families).returning(families.c.id), own).one().id
    )
    if match.copy_group:
        adopt(connection, member, match.copy_group)
        return match.copy_group, family
    group = start_group(connection, member, family)
    links = [(each, group) for each in match.originals] + [(group, each) for each in match.variants]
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


def _can_be_seen(lines: list[Line], unread: bool) -> bool:
    """Whether all that it says has a place in its preview. An animation's words have none."""
    return all(line.box for line in lines) and (not unread or any(not line.text for line in lines))


def _text(vector: np.ndarray) -> str:
    return HalfVector(vector).to_text()
