"""Families. Each is measured by the template vector of its first copy group."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, Row

from memesift_workers.domain.grouping.matching import Member
from memesift_workers.store.bulk import as_text
from memesift_workers.store.database import sql

_PASS_ON = """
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


def start(connection: Connection, first: Member) -> int:
    adding = "INSERT INTO families (template, vector) VALUES (:template, :vector) RETURNING id"
    vector = as_text(first.template_vector)
    return sql(connection, adding, template=first.template, vector=vector).scalar_one()


def delete(connection: Connection, ids: Collection[int]) -> None:
    sql(connection, "DELETE FROM families WHERE id = ANY(:ids)", ids=list(ids))


def pass_on(connection: Connection, groups: Sequence[Row], leaving: bool = False) -> None:
    """Give each family that one of these groups led the vector of its first group now.

    A family without groups is deleted. With `leaving`, these groups count as gone already.
    """
    ids, families = [each.id for each in groups], [each.family for each in groups]
    sql(connection, _PASS_ON, ids=ids, families=families, leaving=ids * leaving)
