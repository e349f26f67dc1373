"""Links from a copy group, the original, to the groups that add words to it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from memesift_workers.domain.grouping.margins import Line
from memesift_workers.store.bulk import copy
from memesift_workers.store.database import sql
from memesift_workers.store.tables import variants

_WITH_LINES = """
    SELECT original, variant, originals.lines, added.lines FROM variants
    JOIN copy_groups AS originals ON originals.id = original
    JOIN copy_groups AS added ON added.id = variant
    WHERE :id IN (original, variant)"""
_MOVE = """
    UPDATE variants SET original = :new WHERE original = :old;
    UPDATE variants SET variant = :new WHERE variant = :old"""


class Link(NamedTuple):
    original: int
    variant: int
    original_lines: list[Line]
    variant_lines: list[Line]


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


def with_lines(connection: Connection, copy_group: int) -> list[Link]:
    """Return a group's links, each with the lines of both first members."""
    return [
        Link(original, variant, *([Line(*line) for line in lines] for lines in both))
        for original, variant, *both in sql(connection, _WITH_LINES, id=copy_group)
    ]


def move(connection: Connection, old: int, new: int) -> None:
    """Give a group's links to a new group, which has none yet."""
    sql(connection, _MOVE, old=old, new=new)


def delete(connection: Connection, original: int, variant: int) -> None:
    connection.execute(variants.delete().filter_by(original=original, variant=variant))
