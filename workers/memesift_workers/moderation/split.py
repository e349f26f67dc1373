"""Split a picture off from a copy group that it does not belong in."""

from sqlalchemy import Connection

from memesift_core.errors import UserError
from memesift_workers.domain.grouping.candidates import Newcomer
from memesift_workers.store import analyses, copy_groups, pending, posts
from memesift_workers.store.locks import Lock, lock


def split(connection: Connection, id_: str) -> int:
    """Move a post's picture to a new group in its family, for good. Return that group."""
    lock(connection, Lock.GROUPING)
    lock(connection, Lock.DECIDING)
    analysis = analyses.of_post(connection, posts.key_of(id_))
    if not analysis or not analysis.copy_group:
        raise UserError("That post is in no copy group.")
    if not analyses.has_other_file(connection, analysis.copy_group, analysis.image_sha256):
        raise UserError("Every post in its group is this very file. Decide on the post alone.")
    [new], first = copy_groups.new_ids(connection, 1), copy_groups.stored_member(analysis)
    copy_groups.start(connection, {new: Newcomer(new, analysis.family, first, False)})
    pending.add_posts_of(connection, analyses.move_file(connection, analysis.image_sha256, new))
    return new
