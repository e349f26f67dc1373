"""Pass a card from the moderators to the admins, with a note, or hand it back."""

from sqlalchemy import Connection, Row

from memesift_core.errors import UserError
from memesift_workers.moderation.decide import Conflict, Forbidden
from memesift_workers.store import cards, history, posts
from memesift_workers.store.locks import Lock, lock
from memesift_workers.store.users import User


def escalate(connection: Connection, user: User, id_: str, note: str) -> None:
    """Escalate a post's card. Doing it twice counts once. Raises `Conflict` and `UserError`."""
    if not (note := note.strip()):
        raise UserError("Write a note that says what an admin should look at.")
    key, card, state = _card_of(connection, id_)
    if not state.is_escalated:
        entry = history.add_escalation(connection, key, "escalation", user.name, note)
        cards.set_escalation(connection, card, True, entry)
    elif (state.passed_by, state.note) != (user.name, note):
        raise Conflict(f"{state.passed_by or 'Someone'} has escalated this card already.")


def hand_back(connection: Connection, user: User, id_: str, note: str) -> None:
    """Return a card to the moderators. Raises `Conflict` and `Forbidden`."""
    key, card, state = _card_of(connection, id_)
    if state.is_escalated:
        if not (user.may("admin") or state.passed_by == user.name):
            raise Forbidden("Only an admin, or whoever escalated a card, may hand it back.")
        entry = history.add_escalation(
            connection, key, "hand_back", user.name, note.strip() or None
        )
        cards.set_escalation(connection, card, False, entry)


def _card_of(connection: Connection, id_: str) -> tuple[bytes, str, Row]:
    lock(connection, Lock.DECIDING)
    key = posts.key_of(id_)
    post = posts.load(connection, [key]).get(key)
    if not (post and post.card and (state := cards.state(connection, post.card))):
        raise Conflict("The post is not waiting in the queue.")
    return key, post.card, state
