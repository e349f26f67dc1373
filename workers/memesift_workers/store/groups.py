"""Start, hand on and drop copy groups and families.

A group is measured by its first member, which never changes. So groups cannot chain, a wave of
any size costs one row, and ids are stable.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select, update

from memesift_models.manifest import TEMPLATE_WIDTH
from memesift_workers.grouping.keys import filed_under
from memesift_workers.grouping.margins import Line
from memesift_workers.grouping.matching import Member
from memesift_workers.grouping.newcomers import Newcomer
from memesift_workers.grouping.wording import core_letters
from memesift_workers.store.bulk import as_text, copy, new_ids
from memesift_workers.store.database import sql
from memesift_workers.store.tables import analyses, copy_groups, group_keys, variants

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


def pass_on(connection: Connection, group: int) -> None:
    """Its first member has gone. The next takes its place, or the group goes too."""
    old = connection.execute(
        select(*copy_groups.c["family", "lines", "caption"]).filter_by(id=group)
    ).one()
    keys = filed_under(core_letters(stored_lines(old)), old.family)
    sql(connection, _UNFILE, keys=keys, id=group)
    following = select(analyses).filter_by(copy_group=group).order_by(analyses.c.id).limit(1)
    if heir := connection.execute(following).first():
        member = _stored_member(heir)
        connection.execute(update(copy_groups).filter_by(id=group), _as_anchor(member))
        _file(connection, {group: filed_under(member.core, old.family)})
    else:
        sql(connection, _DROP_GROUP, id=group)
    sql(connection, _PASS_ON_FAMILY, id=old.family, group=group)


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
