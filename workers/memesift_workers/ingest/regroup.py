"""Repair the stored groups in which a short caption was taken for a watermark."""

from sqlalchemy import Connection, Row

from memesift_models.bundles.manifest import Thresholds
from memesift_workers.domain.grouping.margins import confirm_margins
from memesift_workers.domain.grouping.wording import Relation, relation
from memesift_workers.ingest.group import find_match
from memesift_workers.moderation.split import move_file, start_group
from memesift_workers.store import analyses, copy_groups, pending, regrouping, variants
from memesift_workers.store.copy_groups import stored_lines, stored_member
from memesift_workers.store.locks import Lock, lock

_AT_ONCE = 200


def regroup(connection: Connection, thresholds: Thresholds) -> int:
    """Check a page of the listed analyses. Return their count, which is 0 once none is left."""
    listed = regrouping.take(connection, _AT_ONCE)
    if groups := {row.copy_group for row in listed if row.copy_group and _has_changed(row)}:
        lock(connection, Lock.GROUPING)
        lock(connection, Lock.DECIDING)
        for group in sorted(groups):
            _repair(connection, group, thresholds)
    return len(listed)


def _has_changed(row: Row) -> bool:
    return confirm_margins(stored_lines(row)) != stored_lines(row)


def _repair(connection: Connection, group: int, thresholds: Thresholds) -> None:
    """Correct the lines of a group's members, and move out those that say something else."""
    members = analyses.lines_in_group(connection, group)
    changed = [row for row in members if _has_changed(row)]
    for row in changed:
        analyses.set_lines(connection, row.id, confirm_margins(stored_lines(row)))
    if (first := copy_groups.first_member(connection, group)) is None:
        return
    lines = confirm_margins(stored_lines(first))
    if _has_changed(first):
        changed = list(members)
        copy_groups.set_lines(connection, first, lines)
        pending.add_groups(connection, [group])
        for link in variants.with_lines(connection, group):
            ours, theirs = confirm_margins(link.variant_lines), confirm_margins(link.original_lines)
            if relation(ours, theirs) is Relation.OTHER:
                variants.delete(connection, link.original, link.variant)
    for row in {row.image_sha256: row for row in changed}.values():
        is_same = relation(confirm_margins(stored_lines(row)), lines) is Relation.SAME
        if row.image_sha256 != first.image_sha256 and not is_same:
            _find_another_group(connection, analyses.by_id(connection, row.id), thresholds)


def _find_another_group(connection: Connection, analysis: Row, thresholds: Thresholds) -> None:
    match = find_match(connection, stored_member(analysis), thresholds, {})
    if match.copy_group == analysis.copy_group:
        return
    new = match.copy_group or start_group(connection, analysis)
    links = [(each, new) for each in match.originals] + [(new, each) for each in match.variants]
    variants.add(connection, links)
    move_file(connection, analysis, new)
