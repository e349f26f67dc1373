"""What people have said about a post: moderators' decisions, and users' reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, get_args

from memesift_workers.domain.verdicts import Action

Scope = Literal["post", "channel", "everywhere"]
Category = Literal["hate", "abuse", "harm", "spam", "other"]

CATEGORIES: tuple[Category, ...] = get_args(Category)


class Decision(NamedTuple):
    decided_at: datetime
    action: Action
    scope: Scope
    channel: str | None
    category: Category | None
    edition: int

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
    """When the last report and the last appeal came."""
