"""Delete the analyses that nothing needs any more, with their previews, groups and families."""

from sqlalchemy import Connection

from memesift_workers.store import copy_groups
from memesift_workers.store.database import Lock, lock, sql

AT_ONCE = 500

_TAKE = (
    "DELETE FROM released WHERE ctid = ANY(ARRAY(SELECT ctid FROM released LIMIT :n)) RETURNING *"
)
_IS_UNNEEDED = """NOT EXISTS (SELECT FROM items WHERE analysis_id = analyses.id)
    AND NOT EXISTS (SELECT FROM rulings WHERE analysis_id = analyses.id)"""
_LIKELY_EMPTIED = f"""
    SELECT copy_group AS id, family FROM analyses
    WHERE id = ANY(:ids) AND copy_group IS NOT NULL AND {_IS_UNNEEDED} AND NOT EXISTS (
        SELECT FROM analyses AS other
        WHERE other.copy_group = analyses.copy_group AND other.id <> ALL(:ids)
    )"""
# With every other analysis of the same bytes, such as one by an earlier bundle.
_UNNEEDED = f"""
    DELETE FROM analyses
    WHERE image_sha256 IN (SELECT image_sha256 FROM analyses WHERE id = ANY(:ids))
        AND {_IS_UNNEEDED}
    RETURNING image_sha256, copy_group"""
_UNSHOWN = """
    DELETE FROM previews WHERE image_sha256 = ANY(:shas)
        AND NOT EXISTS (SELECT FROM analyses WHERE image_sha256 = previews.image_sha256)"""
_ORPHANED = """
    SELECT id, family, caption, lines FROM copy_groups WHERE id = ANY(:ids) AND NOT EXISTS (
        SELECT FROM analyses
        WHERE image_sha256 = copy_groups.image_sha256 AND copy_group = copy_groups.id
    )"""


def sweep(connection: Connection) -> int:
    """One short round. Gives the count looked at, which is 0 once nothing is left."""
    if not sql(connection, "SELECT 1 FROM released LIMIT 1").first():
        return 0
    lock(connection, Lock.PRUNING)
    ids = sql(connection, _TAKE, n=AT_ONCE).scalars().all()
    # Indexing a family's next vector is most of the work, so it comes before the stream's locks.
    likely = sql(connection, _LIKELY_EMPTIED, ids=ids).all()
    copy_groups.pass_on_families(connection, likely, leaving=True)

    lock(connection, Lock.GROUPING)
    lock(connection, Lock.DECIDING)
    gone = sql(connection, _UNNEEDED, ids=ids).all()
    sql(connection, _UNSHOWN, shas=[row.image_sha256 for row in gone])
    orphaned = sql(connection, _ORPHANED, ids=[row.copy_group or 0 for row in gone]).all()
    copy_groups.pass_on(connection, orphaned)
    copy_groups.pass_on_families(connection, [*likely, *orphaned])
    return len(ids)
