"""Delete the analyses that nothing needs any more, with their previews, groups and families."""

from sqlalchemy import Connection

from memesift_workers.store import analyses, copy_groups, families, previews, released, text_groups
from memesift_workers.store.locks import Lock, lock

AT_ONCE = 500


def sweep(connection: Connection) -> int:
    """Check one page of what has been released. Return its count, which is 0 once none is left."""
    if released.is_empty(connection):
        return 0
    lock(connection, Lock.PRUNING)
    ids, waves = released.take(connection, AT_ONCE)
    # Indexing a family's next vector is most of the work, so it comes before the stream's locks.
    likely_emptied = analyses.likely_emptied_groups(connection, ids)
    families.pass_on(connection, likely_emptied, leaving=True)

    lock(connection, Lock.GROUPING)
    lock(connection, Lock.DECIDING)
    deleted = analyses.delete_unneeded(connection, ids)
    previews.drop_unneeded(connection, [row.image_sha256 for row in deleted])
    orphans = copy_groups.orphaned(
        connection, [row.copy_group for row in deleted if row.copy_group]
    )
    copy_groups.pass_on(connection, orphans)
    families.pass_on(connection, [*likely_emptied, *orphans])
    text_groups.delete_unneeded(connection, waves)
    return len(ids) + len(waves)
