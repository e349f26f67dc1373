"""Name a moderator's last decision, and take it back. A selection's decisions count as one."""

from collections.abc import Sequence

from sqlalchemy import Connection, Row

from memesift_core.errors import UserError
from memesift_workers.moderation.decide import Conflict, place_of
from memesift_workers.store import decisions
from memesift_workers.store.locks import Lock, lock
from memesift_workers.store.users import User


def last_standing(connection: Connection, user: User) -> list[Row]:
    """Return what is not undone of the user's last decision or selection, newest first."""
    return [each for each in decisions.last_of(connection, user.name) if not each.undone_at]


def name_of(made: Sequence[Row]) -> str:
    """Say what a decision or a selection did, as in `remove this post for spam, on “…”`."""
    first = made[0]
    words = " ".join((first.caption or first.post or "a post that is no longer kept").split())
    what = words if len(words) <= 40 else f"{words[:39]}…"
    if len(made) > 1:
        return f"{first.action} {len(made)} selected cards, such as “{what}”"
    why = f" for {first.category}" if first.category else ""
    return f"{first.action} {place_of(first)}{why}, on “{what}”"


def undo_last(connection: Connection, user: User, expected: int | None) -> list[Row]:
    """Undo the user's last decision or selection, and return it.

    It never goes further back, so asking twice undoes no more than asking once. Raises `Conflict`
    if the decision that they `expected` is not part of it.
    """
    lock(connection, Lock.DECIDING)
    if not (made := decisions.last_of(connection, user.name)):
        raise UserError("You have made no decision.")
    if not (standing := [each for each in made if not each.undone_at]):
        raise Conflict(
            f"Your last decision has been undone already: {name_of(made)}. The log has older ones."
        )
    if expected not in (None, *(each.id for each in made)):
        raise Conflict(f"You have made another decision since: {name_of(standing)}.")
    for each in standing:
        decisions.undo(connection, user.name, each.id)
    return standing
