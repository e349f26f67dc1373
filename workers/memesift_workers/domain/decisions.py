"""What people have said about a post: moderators' decisions, and users' reports."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile
from typing import Literal, NamedTuple

from memesift_workers.domain.verdicts import Action

Scope = Literal["post", "channel", "everywhere"]

CATEGORIES = ("hate", "abuse", "harm", "spam", "other")
"""The categories that every policy has. It may add its own."""


class Decision(NamedTuple):
    id: int
    decided_at: datetime
    moderator: str
    action: Action
    scope: Scope
    channel: str | None
    category: str | None
    edition: int
    shown_rules: Collection[str] = ()
    """The rules that had fired on the post.

    An allow excuses these, and no others, in its copies.
    """
    shown_banks: Collection[str] = ()
    overrides_banks: bool = False
    """Whether an admin allowed the post although a bank held it."""
    refused_appeal: bool = False
    image: int | None = None
    """Which of the post's `images` the moderator named, counted from 0."""
    answers_report: bool = False

    def reaches(self, channel: str | None) -> bool:
        """Tell whether the decision covers its group's copies in this channel."""
        return self.scope == "everywhere" or (self.scope == "channel" and self.channel == channel)


@dataclass(frozen=True)
class DecisionsAndReports:
    """All that bears on one post. The decisions are those that are not undone, oldest first."""

    on_post: Sequence[Decision] = ()
    """The decisions that were made while looking at this post, of any scope."""
    on_group: Sequence[Decision] = ()
    on_originals: Sequence[Sequence[Decision]] = ()
    """The decisions on each group that this post's group adds words to."""
    reports: Mapping[str, datetime] = field(default_factory=dict)
    """When the last open report and the last open appeal came."""
    standing: Collection[int] = ()
    """Ids of decisions that are not undone.

    It holds those of the post's held removal that stand.
    """
    on_pictures: Sequence["DecisionsAndReports"] = ()
    """For a post with `images`, what bears on each of its parts."""

    def direct(self, edition: int) -> Decision | None:
        """Return the latest decision that was made while looking at this edition of the post."""
        return next((each for each in self.on_post[::-1] if each.edition == edition), None)

    def governing(self, edition: int, channel: str | None) -> list[Decision]:
        """Return the decision that governs the post, and then those before it that agree with it.

        A decision on the post alone beats its group's, and otherwise the newest holds.
        """
        alone = takewhile(
            lambda each: each.scope == "post",
            (each for each in self.on_post[::-1] if each.edition == edition),
        )
        ranked = [*alone, *(each for each in self.on_group[::-1] if each.reaches(channel))]
        return list(takewhile(lambda each: each.action == ranked[0].action, ranked))


def overturned(on_group: Sequence[Decision], new: Decision) -> list[Decision]:
    """Return the group's decisions in force that a new decision would reverse."""
    in_force: dict[str | None, Decision] = {}
    for each in on_group:
        in_force = in_force | {each.channel: each} if each.scope == "channel" else {None: each}
    if new.scope == "post":
        return []
    if new.scope == "channel":
        here = in_force.get(new.channel) or in_force.get(None)
        in_force = {new.channel: here} if here else {}
    return [each for each in in_force.values() if each.action != new.action]
