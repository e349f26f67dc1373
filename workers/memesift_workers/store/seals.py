"""The `sealed_groups` table: copy groups in which some picture matches a sealed bank.

No picture of such a group keeps a preview. Hold `Lock.DECIDING`, shared or alone, to change it.
"""

from collections.abc import Collection

from sqlalchemy import Connection

from memesift_workers.store.database import sql

_ADD = """
    INSERT INTO sealed_groups SELECT * FROM unnest(:groups, :banks) ORDER BY 1, 2
    ON CONFLICT DO NOTHING RETURNING copy_group"""
_DROP_PREVIEWS = """
    DELETE FROM previews WHERE image_sha256 IN (
        SELECT image_sha256 FROM analyses JOIN sealed_groups USING (copy_group)
        WHERE copy_group = ANY(:groups)
    )"""
_DELETE = """
    DELETE FROM sealed_groups WHERE bank = :bank
        AND (:all OR copy_group = ANY(CAST(:groups AS bigint[])))
    RETURNING copy_group"""


def add(connection: Connection, seals: Collection[tuple[int, str]]) -> None:
    """Seal copy groups, each under a bank's name, and delete their previews."""
    if seals:
        groups, banks = map(list, zip(*seals, strict=True))
        if new := sql(connection, _ADD, groups=groups, banks=banks).scalars().all():
            drop_previews(connection, new)


def drop_previews(connection: Connection, groups: Collection[int]) -> None:
    """Delete the previews in those of these groups that are sealed."""
    sql(connection, _DROP_PREVIEWS, groups=list(groups))


def banks_of(connection: Connection, copy_group: int) -> list[str]:
    query = "SELECT bank FROM sealed_groups WHERE copy_group = :id"
    return list(sql(connection, query, id=copy_group).scalars())


def delete(connection: Connection, bank: str, groups: Collection[int] | None = None) -> list[int]:
    """Lift a bank's seal from these groups, or with None from all. Return those that had it."""
    values = {"bank": bank, "all": groups is None, "groups": list(groups or ())}
    return list(sql(connection, _DELETE, **values).scalars())
