"""Record a moderator's decision, unless what they saw has changed since.

`store/sql/decisions.sql` checks the rest of the request, and lists the posts that it reaches as
pending for `reevaluate.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, Row

from memesift_core.errors import UserError
from memesift_workers.domain.decisions import CATEGORIES, Scope
from memesift_workers.domain.posts import Post
from memesift_workers.moderation.reevaluate import reevaluate
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store import decisions, policies, posts, reports
from memesift_workers.store.locks import Lock, lock
from memesift_workers.store.users import User

_VERBS = {"allow": "allowed", "remove": "removed"}
_PLACES = {"post": "this post", "channel": "it in the channel {}", "everywhere": "it everywhere"}


class Conflict(UserError):
    """The post has changed since the moderator saw it. The message says who did what."""


class Forbidden(UserError):
    """The user's role does not allow this."""


class Seen(NamedTuple):
    """What a card or a page showed of a post. Its text is the `token` of the API."""

    revision: int
    decided_us: int
    """When a decision on the post or its group was last made or undone, in microseconds."""
    last_report: int
    reports: int

    @classmethod
    def of(cls, post: Row, shown_reports: Sequence[Row]) -> "Seen":
        """Describe a row of `items` with its `last_decided_at`, and the reports shown with it."""
        last = max((each.id for each in shown_reports), default=0)
        return cls(post.revision, _microseconds(post.last_decided_at), last, len(shown_reports))

    @classmethod
    def parse(cls, token: str) -> "Seen":
        parts = token.split("-")
        if len(parts) != len(cls._fields) or not all(e.isdecimal() and len(e) < 19 for e in parts):
            raise UserError("The token is not one that a card gave.")
        return cls(*map(int, parts))

    def __str__(self) -> str:
        return "-".join(map(str, self))


@dataclass(frozen=True)
class Request:
    """A decision as it is asked for. `token` and `edition` come from the card, and are optional."""

    id: str
    action: str
    scope: Scope = "post"
    category: str | None = None
    note: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    edition: int | None = None
    token: str | None = None
    image: int | None = None
    """Which of the post's `images` is at fault, or is to be decided on for its copies."""


def decide(connection: Connection, rulebook: Rulebook, user: User, request: Request) -> int:
    """Record a decision, and return its number. One that is sent twice with its token counts once.

    Raises `Conflict` if the post has changed since the token was given, and `UserError`.
    """
    lock(connection, Lock.DECIDING)
    key, seen = posts.key_of(request.id), request.token and Seen.parse(request.token)
    asked = (request.action, request.scope, request.category, request.image)
    if seen and (earlier := decisions.repeated(connection, key, user.name, str(seen), *asked)):
        return earlier
    reevaluate(connection, rulebook, [key])  # it may be pending
    if post := posts.load(connection, [key]).get(key):
        if seen and (change := what_changed(connection, user, key, post, seen)):
            raise Conflict(f"{change} Look at it again.")
        if request.edition not in (None, post.edition):
            raise UserError("The post has been edited since you saw it. Look at it again.")
        for name, label in request.labels.items():
            if label not in (post.finding.labels or {}).get(name, {}).get("scores", ()):
                raise UserError(f"This post has no label `{name}` that can be {label!r}.")
    if request.category not in (None, *CATEGORIES):
        policies.set_starting_categories(connection, rulebook.policy.starting)
    return decisions.add(
        connection,
        who=user.name,
        is_admin=user.may("admin"),
        post=request.id,
        **{
            name: getattr(request, name)
            for name in ("action", "scope", "category", "note", "labels", "image")
        },
        token=str(seen) if seen else None,
        last_report=seen.last_report if seen else None,
    )


def undo(connection: Connection, user: User, decision: int) -> None:
    """Take a decision back. Raises `Forbidden` for another's, unless the user is an admin."""
    if decisions.moderator_of(connection, decision) not in (user.name, None) and not user.may(
        "admin"
    ):
        raise Forbidden("Only an admin may undo another moderator's decision.")
    decisions.undo(connection, user.name, decision)


def what_changed(
    connection: Connection, user: User, key: bytes, post: Post, seen: Seen
) -> str | None:
    """Say what has happened to a post since it was seen, if that would refuse a decision."""
    latest = decisions.last_changed(connection, key, post.copy_groups)
    if latest and _microseconds(latest.undone_at or latest.decided_at) > seen.decided_us:
        return f"{_what_was_done(latest, user)} after you saw it."
    if post.finding.status == "deleted":
        return "The post has been deleted since you saw it."
    if post.revision != seen.revision:
        return "The post has been edited, reported or judged again since you saw it."
    # Reports are numbered before they are committed, so a lower number may have come since.
    if len(reports.shown_with(connection, key, seen.reports + 1, seen.last_report)) > seen.reports:
        return "Another report has come since you saw the post."
    return None


def place_of(decision: Row) -> str:
    """Name what a decision covers, as in `it everywhere`."""
    return _PLACES[decision.scope].format(decision.channel)


def _what_was_done(decision: Row, user: User) -> str:
    who = decision.undone_by or decision.moderator
    who = "You" if who == user.name else who
    if decision.undone_at:
        return f"{who} undid a decision to {decision.action} it at {decision.undone_at:%H:%M} UTC,"
    place = place_of(decision)
    why = f" for {decision.category}" if decision.category else ""
    return f"{who} {_VERBS[decision.action]} {place}{why} at {decision.decided_at:%H:%M} UTC,"


def _microseconds(time: datetime | None) -> int:
    return round(time.timestamp() * 1_000_000) if time else 0
