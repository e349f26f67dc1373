"""Start, hand on and drop copy groups and families.

A group is measured by its first member, which never changes. So groups cannot chain, a wave of
any size costs one row, and ids are stable.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select, update

from memesift_models.bundles.manifest import TEMPLATE_WIDTH
from memesift_workers.domain.grouping.keys import filed_under
from memesift_workers.domain.grouping.margins import Line
from memesift_workers.domain.grouping.matching import Member
from memesift_workers.domain.grouping.newcomers import Newcomer
from memesift_workers.domain.grouping.wording import core_letters
from memesift_workers.store.bulk import as_text, copy, new_ids
from memesift_workers.store.database import sql
from memesift_workers.store.tables import analyses, copy_groups, group_keys, variants

_UNFILE = """
    DELETE FROM group_keys
    USING unnest(CAST(:keys AS bigint[]), CAST(:ids AS bigint[])) AS old (k, id)
    WHERE key = k AND copy_group = id"""
_HEIRS = """
    SELECT heir.id FROM unnest(CAST(:ids AS bigint[])) AS asked,
    LATERAL (SELECT id FROM analyses WHERE copy_group = asked ORDER BY id LIMIT 1) AS heir"""
_DROP_GROUPS = """
    DELETE FROM variants WHERE original = ANY(:ids) OR variant = ANY(:ids);
    DELETE FROM group_counts WHERE copy_group = ANY(:ids);
    UPDATE rulings SET copy_group = NULL WHERE copy_group = ANY(:ids);
    DELETE FROM copy_groups WHERE id = ANY(:ids)"""
_PASS_ON_FAMILIES = """
    DELETE FROM families WHERE id = ANY(:families)
        AND NOT EXISTS (SELECT FROM copy_groups WHERE family = families.id);
    UPDATE families SET template = first.template, vector = first.template_vector
    FROM (
        SELECT family, min(id) AS oldest
        FROM unnest(CAST(:families AS bigint[]), CAST(:ids AS bigint[])) AS given (family, id)
        GROUP BY family
    ) AS touched, LATERAL (
        SELECT * FROM copy_groups WHERE family = touched.family AND id <> ALL(:leaving)
        ORDER BY id LIMIT 1
    ) AS first
    WHERE families.id = touched.family AND first.id >= oldest
        AND families.vector IS DISTINCT FROM first.template_vector"""
_EXISTING = """SELECT (SELECT count(*) FROM copy_groups WHERE id = ANY(:groups))
    + (SELECT count(*) FROM families WHERE id = ANY(:families))"""
_ADOPT = """
    WITH adopted AS (
        UPDATE copy_groups SET template = :template, template_vector = :looks,
            fingerprint = :fingerprint, vector = :vector
        WHERE id = :id RETURNING family
    )
    UPDATE families SET template = :template, vector = :looks
    WHERE id = (SELECT family FROM adopted) AND template IS DISTINCT FROM :template"""


def start_family(connection: Connection, first: Member) -> int:
    adding = "INSERT INTO families (template, vector) VALUES (:template, :looks) RETURNING id"
    looks = as_text(first.template_vector)
    return sql(connection, adding, template=first.template, looks=looks).scalar_one()


def start(connection: Connection, groups: Mapping[int, Newcomer]) -> None:
    """Hold `Lock.GROUPING` from before their ids are drawn."""
    rows = [_as_anchor(e.first) | {"id": id_, "family": e.family} for id_, e in groups.items()]
    copy(connection, copy_groups, rows)
    _file(connection, {id_: each.keys for id_, each in groups.items()})


def start_apart(connection: Connection, analysis: Row) -> int:
    """A group of its own, in its family, for a row of `analyses`."""
    [id_] = new_ids(connection, copy_groups, 1)
    start(connection, {id_: Newcomer(id_, analysis.family, _stored_member(analysis), False)})
    return id_


def link(connection: Connection, pairs: Sequence[tuple[int, int]]) -> None:
    """Each is an original, and a group that adds words to it."""
    copy(connection, variants, [{"original": one, "variant": other} for one, other in pairs])


def all_exist(connection: Connection, groups: Collection[int], families: Collection[int]) -> bool:
    found = sql(connection, _EXISTING, groups=list(groups), families=list(families)).scalar()
    return found == len(groups) + len(families)


def adopt(connection: Connection, joining: Mapping[int, Member]) -> bool:
    """Groups and families that another bundle made take a new member's vectors, and live on.

    Gives whether any did.
    """
    held = "SELECT id, template FROM copy_groups WHERE id = ANY(:ids)"
    rows = sql(connection, held, ids=list(joining))
    outdated = {id_: joining[id_] for id_, template in rows if template != joining[id_].template}
    for id_, member in outdated.items():
        names = {"template": member.template, "fingerprint": member.fingerprint}
        vectors = {"looks": as_text(member.template_vector), "vector": as_text(member.vector)}
        sql(connection, _ADOPT, id=id_, **names, **vectors)
    return bool(outdated)


def pass_on(connection: Connection, old: Sequence[Row]) -> None:
    """These rows' first members have gone. The next takes the place, or the group goes too."""
    filed = [(k, e.id) for e in old for k in filed_under(core_letters(stored_lines(e)), e.family)]
    sql(connection, _UNFILE, keys=[key for key, _ in filed], ids=[id_ for _, id_ in filed])
    left = {each.id: each.family for each in old}
    heirs = sql(connection, _HEIRS, ids=list(left)).scalars().all()
    for heir in connection.execute(select(analyses).where(analyses.c.id.in_(heirs))).all():
        member, group = _stored_member(heir), heir.copy_group
        connection.execute(update(copy_groups).filter_by(id=group), _as_anchor(member))
        _file(connection, {group: filed_under(member.core, left.pop(group))})
    sql(connection, _DROP_GROUPS, ids=list(left))


def pass_on_families(connection: Connection, groups: Sequence[Row], leaving: bool = False) -> None:
    """A family that one of these led takes its first group's vector, or goes if it has none.

    With `leaving`, as though they had gone already.
    """
    ids, families = [each.id for each in groups], [each.family for each in groups]
    sql(connection, _PASS_ON_FAMILIES, ids=ids, families=families, leaving=ids * leaving)


def stored_lines(row: Row) -> list[Line]:
    return [Line(*line) for line in row.lines or [[row.caption or ""]]]


def _stored_member(analysis: Row) -> Member:
    """One of the first schema has no lines and no template vector."""
    return Member(
        analysis.image_sha256,
        stored_lines(analysis),
        analysis.unread or analysis.partial,
        analysis.fingerprint,
        np.array(analysis.picture_vector),
        analysis.template or "",
        np.array(analysis.template_vector or [0.0] * TEMPLATE_WIDTH),
    )


def _as_anchor(member: Member) -> dict[str, Any]:
    own = {name: value for name, value in vars(member).items() if name in copy_groups.c}
    return own | {"caption": " ".join(each.text for each in member.lines).strip()}


def _file(connection: Connection, keys: Mapping[int, list[int]]) -> None:
    rows = [{"key": key, "copy_group": id_} for id_, own in keys.items() for key in own]
    copy(connection, group_keys, rows)
