"""Delete the analyses that nothing needs any more, with their previews, groups and families."""

from sqlalchemy import Connection

from memesift_workers.store import groups
from memesift_workers.store.database import Lock, hold, sql

AT_ONCE = 500

_TAKE = (
    "DELETE FROM released WHERE ctid = ANY(ARRAY(SELECT ctid FROM released LIMIT :n)) RETURNING *"
)
# With every other analysis of the same bytes, such as one by an earlier bundle.
_UNNEEDED = """
    DELETE FROM analyses
    WHERE image_sha256 IN (SELECT image_sha256 FROM analyses WHERE id = ANY(:ids))
        AND NOT EXISTS (SELECT FROM items WHERE analysis_id = analyses.id)
        AND NOT EXISTS (SELECT FROM rulings WHERE analysis_id = analyses.id)
    RETURNING image_sha256, copy_group"""
_UNSHOWN = """
    DELETE FROM previews WHERE image_sha256 = ANY(:shas)
        AND NOT EXISTS (SELECT FROM analyses WHERE image_sha256 = previews.image_sha256)"""
_ORPHANED = """
    SELECT id FROM copy_groups WHERE id = ANY(:ids) AND NOT EXISTS (
        SELECT FROM analyses
        WHERE image_sha256 = copy_groups.image_sha256 AND copy_group = copy_groups.id
    )"""


def sweep(connection: Connection) -> int:
    """One short round. Gives the count looked at, which is 0 once nothing is left."""
    if not sql(connection, "SELECT 1 FROM released LIMIT 1").first():
        return 0
    hold(connection, Lock.GROUPING)
    hold(connection, Lock.RULING)
    ids = sql(connection, _TAKE, n=AT_ONCE).scalars().all()
    if gone := sql(connection, _UNNEEDED, ids=ids).all():
        sql(connection, _UNSHOWN, shas=[row.image_sha256 for row in gone])
        touched = [row.copy_group or 0 for row in gone]
        for group in sql(connection, _ORPHANED, ids=touched).scalars().all():
            groups.pass_on(connection, group)
    return len(ids)
