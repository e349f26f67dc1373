"""A post: everything that is kept of one id."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from memesift_core.frozen import Frozen
from memesift_workers.domain.ordering import OrderCursor
from memesift_workers.domain.policy.facts import Context, Facts
from memesift_workers.domain.policy.policy import Fired
from memesift_workers.domain.verdicts import Finding, Verdict

BankAction = Literal["review", "remove", "none"]
Gone = Literal["erased", "pruned"]

# Stands for a card that holds one post alone. The store names it after the post's key.
OWN_CARD = "own"


class BankMatch(Frozen):
    bank: str
    action: BankAction
    sealed: bool
    added_at: datetime


@dataclass(frozen=True)
class Post:
    id: str
    finding: Finding
    revision: int
    decided_at: datetime
    first_seen_at: datetime
    cursor: OrderCursor | None = None
    """How far the id's messages have got. It is None until a post or a delete has arrived."""
    text: str | None = None
    analysis_id: int | None = None
    edition: int = 0
    """A number that rises when the picture or the text changes."""
    context: Context | None = None
    fired: tuple[Fired, ...] = ()
    banks: tuple[BankMatch, ...] = ()
    audit: bool = False
    open_reports: tuple[str, ...] = ()
    card: str | None = None
    """The card on which the post waits in the queue, if it does."""
    urgency: float = 0
    gone: Gone | None = None
    """Why only a marker is left of the post. A marker has no id."""

    def verdict(self) -> Verdict:
        heading = {"id": self.id, "revision": self.revision, "decided_at": self.decided_at}
        return Verdict.model_construct(**heading, **dict(self.finding))  # type: ignore[arg-type]

    def facts(self) -> Facts:
        """Return what rules can ask about the post."""
        return Facts.of(self.context, self.finding, self.text, [each.bank for each in self.banks])

    def with_finding(self, **fields: object) -> "Post":
        """Return the post with these fields of its finding changed."""
        return replace(self, finding=self.finding.model_copy(update=fields))

    def with_revision(self, before: "Post | None", now: datetime) -> "Post":
        """Raise the revision if the post's finding or text has changed since `before`."""
        if before and (self.finding, self.text) == (before.finding, before.text):
            return self
        return replace(self, revision=self.revision + 1, decided_at=now)
