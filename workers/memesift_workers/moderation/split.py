"""Split a picture off from a copy group that it does not belong in."""

from sqlalchemy import Connection, Row

from memesift_core.errors import UserError
from memesift_workers.domain.grouping.candidates import Newcomer
from memesift_workers.store import (
    analyses,
    copy_groups,
    decisions,
    families,
    history,
    pending,
    posts,
    reports,
    seals,
    variants,
)
from memesift_workers.store.locks import Lock, lock


def split(connection: Connection, who: str, id_: str, image: int | None = None) -> int:
    """Move a post's picture to a new group in its family, for good. Return that group.

    `image` says which picture, if the post has several.
    """
    lock(connection, Lock.GROUPING)
    lock(connection, Lock.DECIDING)
    key = posts.key_of(id_)
    post = posts.load(connection, [key]).get(key)
    if post and post.is_text_only:
        raise UserError("That post has no picture to split off. Decide on the post alone.")
    if post and image is None and len(post.pictures) > 1:
        raise UserError("That post has several pictures. Name the image to split off.")
    parts = post.parts()[image or 0 :] if post else []
    analysis = (
        analyses.by_id(connection, parts[0].analysis_id) if parts and parts[0].analysis_id else None
    )
    if not analysis or not analysis.copy_group:
        raise UserError("That picture is in no copy group.")
    if not analyses.has_other_file(connection, analysis.copy_group, analysis.image_sha256):
        raise UserError("Every post in its group is this very file. Decide on the post alone.")
    new = start_group(connection, analysis)
    # Or anyone could see a sealed picture's copy, by splitting it off.
    seals.add(connection, [(new, bank) for bank in seals.banks_of(connection, analysis.copy_group)])
    move_file(connection, analysis, new)
    history.add_split(connection, key, who, new)
    return new


def start_group(connection: Connection, analysis: Row) -> int:
    """Start a group whose first member is a stored analysis. Hold `Lock.GROUPING`."""
    [new], first = copy_groups.new_ids(connection, 1), copy_groups.stored_member(analysis)
    copy_groups.start(connection, {new: Newcomer(new, analysis.family, first, False)})
    return new


def move_file(connection: Connection, analysis: Row, new: int) -> None:
    """Move a file to another group, with its posts and the decisions that were made on them.

    Hold `Lock.GROUPING` and `Lock.DECIDING`.
    """
    old = analysis.copy_group
    moved = analyses.move_file(connection, analysis.image_sha256, new)
    pending.add_posts_of(connection, moved)
    seals.drop_previews(connection, [new])
    moved_wide_decision = decisions.move(connection, moved, old, new)
    if orphans := copy_groups.orphaned(connection, [old]):
        # The old group's links were measured by the first member, which has just left.
        variants.move(connection, old, new)
        copy_groups.pass_on(connection, orphans)
        families.pass_on(connection, orphans)
    if moved_wide_decision or orphans:
        pending.add_groups(connection, [old, new])
    reports.reopen_parted(connection, [old, new])
