"""Links from a copy group, the original, to the groups that add words to it."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from memesift_workers.store.bulk import copy
from memesift_workers.store.database import sql
from memesift_workers.store.tables import variants


def add(connection: Connection, links: Sequence[tuple[int, int]]) -> None:
    """Insert pairs of an original and its variant."""
    copy(connection, variants, [{"original": one, "variant": other} for one, other in links])


def originals_of(connection: Connection, groups: Collection[int]) -> dict[int | None, list[int]]:
    query = "SELECT variant, array_agg(original) FROM variants WHERE variant = ANY(:ids) GROUP BY 1"
    return dict(sql(connection, query, ids=list(groups)).all())


def linked_with(connection: Connection, copy_group: int | None) -> list[int]:
    """Return up to 100 of a group's originals and variants."""
    query = """SELECT original FROM variants WHERE variant = :id
        UNION ALL SELECT variant FROM variants WHERE original = :id LIMIT 100"""
    return list(sql(connection, query, id=copy_group).scalars())
