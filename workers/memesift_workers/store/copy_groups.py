"""Copy groups, and the keys that they are filed under.

A group is measured by its first member alone. So groups cannot chain, a wave of any size costs one
row, and ids are stable.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select, update

from memesift_workers.domain.grouping.candidates import Newcomer
from memesift_workers.domain.grouping.keys import filed_under
from memesift_workers.domain.grouping.margins import Line
from memesift_workers.domain.grouping.matching import Member
from memesift_workers.domain.grouping.wording import core_letters
from memesift_workers.store import bulk
from memesift_workers.store.database import sql
from memesift_workers.store.tables import analyses, copy_groups, group_keys

_UNFILE = """
    DELETE FROM group_keys
    USING unnest(CAST(:keys AS bigint[]), CAST(:ids AS bigint[])) AS old (k, id)
    WHERE key = k AND copy_group = id"""
_ORPHANED = """
    SELECT id, family, lines FROM copy_groups WHERE id = ANY(:ids) AND NOT EXISTS (
        SELECT FROM analyses
        WHERE image_sha256 = copy_groups.image_sha256 AND copy_group = copy_groups.id
    )"""
_OLDEST_MEMBERS = """
    SELECT oldest.id FROM unnest(CAST(:ids AS bigint[])) AS asked,
    LATERAL (SELECT id FROM analyses WHERE copy_group = asked ORDER BY id LIMIT 1) AS oldest"""
_DELETE = """
    DELETE FROM variants WHERE original = ANY(:ids) OR variant = ANY(:ids);
    DELETE FROM group_counts WHERE copy_group = ANY(:ids);
    UPDATE rulings SET copy_group = NULL WHERE copy_group = ANY(:ids);
    DELETE FROM copy_groups WHERE id = ANY(:ids)"""
_EXISTING = """
    SELECT ARRAY(SELECT id FROM families WHERE id = ANY(:families)), array_agg(id),
        array_agg(template)
    FROM copy_groups WHERE id = ANY(:groups)"""
_REPLACE_VECTORS = """
    WITH changed AS (
        UPDATE copy_groups SET template = :template, template_vector = :template_vector,
            fingerprint = :fingerprint, vector = :vector
        WHERE id = :id RETURNING family
    )
    UPDATE families SET template = :template, vector = :template_vector
    WHERE id = (SELECT family FROM changed) AND template IS DISTINCT FROM :template"""


def new_ids(connection: Connection, count: int) -> Sequence[int]:
    """Draw ids for new groups. Hold `Lock.GROUPING`, so that groups appear in their ids' order."""
    return bulk.new_ids(connection, copy_groups, count)


def start(connection: Connection, groups: Mapping[int, Newcomer]) -> None:
    rows = [
        _row(group.first) | {"id": id_, "family": group.family} for id_, group in groups.items()
    ]
    bulk.copy(connection, copy_groups, rows)
    _file(connection, {id_: group.keys for id_, group in groups.items()})


def existing(
    connection: Connection, groups: Collection[int], families: Collection[int]
) -> tuple[dict[int, str], set[int]]:
    """Return the groups that exist, each with its kind of template vector, and the families."""
    found = sql(connection, _EXISTING, groups=list(groups), families=list(families)).one()
    return dict(zip(found[1] or (), found[2] or (), strict=True)), set(found[0])


def replace_vectors(connection: Connection, id_: int, member: Member) -> None:
    """Give a group that another bundle made, and its family, the vectors of a new member."""
    names = {"template": member.template, "fingerprint": member.fingerprint}
    vectors = {name: bulk.as_text(getattr(member, name)) for name in ("vector", "template_vector")}
    sql(connection, _REPLACE_VECTORS, id=id_, **names, **vectors)


def first_member(connection: Connection, id_: int) -> Row | None:
    query = "SELECT id, family, image_sha256, lines FROM copy_groups WHERE id = :id"
    return sql(connection, query, id=id_).first()


def set_lines(connection: Connection, group: Row, lines: Sequence[Line]) -> None:
    """Correct the lines of a group's first member, and file the group under their keys."""
    _unfile(connection, [group])
    connection.execute(update(copy_groups).filter_by(id=group.id).values(lines=lines))
    _file(connection, {group.id: filed_under(core_letters(lines), group.family)})


def orphaned(connection: Connection, ids: Collection[int]) -> Sequence[Row]:
    """Return those of these groups whose first member is no longer in them."""
    return sql(connection, _ORPHANED, ids=list(ids)).all()


def pass_on(connection: Connection, orphans: Sequence[Row]) -> None:
    """Make each orphaned group's oldest member its first, and delete the groups that are empty."""
    _unfile(connection, orphans)
    families = {group.id: group.family for group in orphans}
    oldest = sql(connection, _OLDEST_MEMBERS, ids=list(families)).scalars().all()
    for analysis in connection.execute(select(analyses).where(analyses.c.id.in_(oldest))).all():
        member, id_ = stored_member(analysis), analysis.copy_group
        connection.execute(update(copy_groups).filter_by(id=id_), _row(member))
        _file(connection, {id_: filed_under(member.core, families.pop(id_))})
    sql(connection, _DELETE, ids=list(families))


def stored_lines(row: Row) -> list[Line]:
    return [Line(*line) for line in row.lines]


def stored_member(analysis: Row) -> Member:
    return Member(
        analysis.image_sha256,
        stored_lines(analysis),
        analysis.unread or analysis.partial,
        analysis.fingerprint,
        np.array(analysis.picture_vector),
        analysis.template,
        np.array(analysis.template_vector),
    )


def _row(first: Member) -> dict[str, Any]:
    columns = {name: value for name, value in vars(first).items() if name in copy_groups.c}
    return columns | {"caption": " ".join(line.text for line in first.lines).strip()}


def _file(connection: Connection, keys: Mapping[int, list[int]]) -> None:
    rows = [{"key": key, "copy_group": id_} for id_, filed in keys.items() for key in filed]
    bulk.copy(connection, group_keys, rows)


def _unfile(connection: Connection, groups: Sequence[Row]) -> None:
    filed = [
        (key, group.id)
        for group in groups
        for key in filed_under(core_letters(stored_lines(group)), group.family)
    ]
    sql(connection, _UNFILE, keys=[key for key, _ in filed], ids=[id_ for _, id_ in filed])
