"""Hand out the queue's cards, so that two moderators do not work on the same one."""

from collections.abc import Sequence

from sqlalchemy import Connection, Row

from memesift_workers.domain.decisions import Scope
from memesift_workers.store import cards
from memesift_workers.store.cards import Filters
from memesift_workers.store.locks import Lock, lock
from memesift_workers.store.users import User


def hand_out(
    connection: Connection,
    user: User,
    filters: Filters,
    limit: int,
    claim: bool = True,
    held: Sequence[str] = (),
) -> Sequence[Row]:
    """Return the most urgent cards, each with its most urgent post, and claim them for a moderator.

    The `held` cards are on the moderator's page already. They stay claimed and are not returned.
    The moderator's other claims are given up.
    """
    claim = claim and user.may("moderator")
    if claim:
        # One at a time, or two moderators would both pick the same free cards.
        lock(connection, Lock.CLAIMING)
        cards.release(connection, user.name, but=held)
    count = max(0, limit - len(held))
    ids = cards.most_urgent(connection, filters, count, held, user.name if claim else None)
    if claim:
        cards.claim(connection, user.name, ids)
    return cards.with_posts(connection, ids, filters)


def usual_scope(card: Row) -> Scope:
    """Return the scope that suits a card: a group's card is decided everywhere."""
    return "everywhere" if card.card.startswith("group-") else "post"
