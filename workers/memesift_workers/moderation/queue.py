"""Hand out the queue's cards, so that two moderators do not work on the same one."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, Row

from memesift_workers.domain.decisions import Scope
from memesift_workers.moderation.decide import Seen, what_changed
from memesift_workers.moderation.shown import Shown, shown_of
from memesift_workers.store import cards, posts
from memesift_workers.store.cards import Filters
from memesift_workers.store.locks import Lock, lock
from memesift_workers.store.users import User


class Held(NamedTuple):
    """A card on an open page, with the key of the post that it shows and its token."""

    card: str
    key: bytes
    token: str


class Followed(NamedTuple):
    """What has become of a held card. `shown` is None if it is no longer the user's to decide."""

    card: str
    shown: Shown | None
    change: str | None


def hand_out(
    connection: Connection, user: User, filters: Filters, limit: int, claim: bool = True
) -> Sequence[Row]:
    """Return the most urgent cards, each with its most urgent post, and claim them for a moderator.

    The moderator's other claims are given up.
    """
    claimant = _start_claiming(connection, user) if claim else None
    ids = _next_cards(connection, user, filters, limit, (), claimant)
    if claimant:
        cards.claim(connection, claimant, ids, release_others=True)
    return cards.with_posts(connection, ids, filters)


def top_up(
    connection: Connection,
    user: User,
    filters: Filters,
    limit: int,
    held: Sequence[Held],
    saving: Sequence[str],
    undone: Sequence[bytes],
) -> tuple[list[Followed], Sequence[Row]]:
    """Say what has become of an open page's cards, and hand out more until it has `limit`.

    The cards of the `undone` posts come back even so. Those whose decisions the page is `saving`
    are passed over. Other claims are left to lapse, because they may be another tab's.
    """
    claimant = _start_claiming(connection, user)
    rows = cards.of_posts(connection, [*(each.key for each in held), *undone])
    followed = [_follow(connection, user, each, rows.get(each.key)) for each in held]
    kept = [each.card for each in followed if each.shown]
    back = {
        row.card: row
        for row in (rows[key] for key in undone if key in rows)
        if row.card and row.card not in (*kept, *saving) and not _taker(row, user)
    }
    kept += back
    count = max(0, limit - len(kept))
    ids = _next_cards(connection, user, filters, count, [*kept, *saving], claimant)
    if claimant:
        cards.claim(connection, claimant, [*kept, *ids], release_others=False)
    return followed, [*back.values(), *cards.with_posts(connection, ids, filters)]


def usual_scope(card: Row) -> Scope:
    """Return the scope that suits a card: a group's card is decided everywhere."""
    return "everywhere" if card.card.startswith("group-") else "post"


def _next_cards(
    connection: Connection,
    user: User,
    filters: Filters,
    limit: int,
    but: Sequence[str],
    claimant: str | None,
) -> list[str]:
    """Choose cards for a user. Escalated ones come first, and no moderator is handed them."""
    ids: list[str] = []
    if user.may("admin") or not claimant:
        ids += cards.most_urgent(connection, filters, limit, but, claimant, escalated=True)
    if filters.reason != cards.ESCALATED:
        ids += cards.most_urgent(
            connection, filters, limit - len(ids), but, claimant, escalated=False
        )
    return ids


def _start_claiming(connection: Connection, user: User) -> str | None:
    """Return the name under which the user claims cards, or None if they may not."""
    if not user.may("moderator"):
        return None
    # One at a time, or two moderators would both pick the same free cards.
    lock(connection, Lock.CLAIMING)
    return user.name


def _taker(row: Row, user: User) -> str | None:
    return row.claimant if user.may("moderator") and row.claimant != user.name else None


def _follow(connection: Connection, user: User, held: Held, row: Row | None) -> Followed:
    if row is None:
        return Followed(held.card, None, "The post is no longer kept.")
    shown, change = shown_of(connection, row), None
    if shown.token != held.token:
        change = what_changed(
            connection, user, held.key, posts.as_post(row), Seen.parse(held.token)
        )
        change = change or "Its reports have changed since you saw it."
    if row.card != held.card or (change and row.is_pending):
        return Followed(held.card, None, change or "The post no longer waits on this card.")
    if row.is_escalated and user.role == "moderator":
        return Followed(held.card, None, "The card has been escalated to the admins.")
    if (
        change
        and user.may("moderator")
        and cards.is_appeal_against(connection, user.name, row.card)
    ):
        return Followed(
            held.card, None, "Your decision was appealed, so a colleague gets the card."
        )
    if taker := _taker(row, user):
        return Followed(held.card, None, f"{taker} took this card while you were away.")
    return Followed(held.card, shown, change)
