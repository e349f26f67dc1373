"""A post: everything that is kept of one id."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from memesift_core.frozen import Frozen
from memesift_workers.domain.ordering import OrderCursor
from memesift_workers.domain.policy.facts import Context, Facts
from memesift_workers.domain.policy.policy import Fired
from memesift_workers.domain.verdicts import Finding, Reason, Source, Verdict

BankAction = Literal["review", "remove", "none"]
Gone = Literal["erased", "pruned"]

# Stands for a card that holds one post alone. The store names it after the post's key.
OWN_CARD = "own"


class BankMatch(Frozen):
    bank: str
    action: BankAction
    sealed: bool
    added_at: datetime

    @property
    def holds(self) -> bool:
        """Tell whether the match beats an allow, so that only an admin can override it."""
        return self.action == "remove" or (self.sealed and self.action == "review")


class Removal(Frozen):
    """Why an earlier edition of a post was removed. It keeps none of the post's content."""

    source: Source
    code: str
    decisions: tuple[int, ...] = ()
    """The decisions that removed it. It ends when all of them are undone."""
    automatic: bool = False
    """Whether a rule or a bank removed it. Then only a decision on the edited post ends it."""

    @classmethod
    def of(cls, finding: Finding, decisions: Sequence[int]) -> "Removal":
        codes = [reason.code for reason in finding.reasons]
        code = "bank" if finding.source == "bank" else codes[0]
        return cls(
            source=finding.source, code=code, decisions=tuple(decisions), automatic=not decisions
        )

    def reason(self) -> Reason:
        ground = "matching a bank" if self.code == "bank" else self.code
        return Reason(code=self.code, message=f"It was removed for {ground}.")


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
    """A number that rises when the picture, the text or the channel changes."""
    context: Context | None = None
    fired: tuple[Fired, ...] = ()
    banks: tuple[BankMatch, ...] = ()
    audit: bool = False
    open_reports: tuple[str, ...] = ()
    card: str | None = None
    """The card on which the post waits in the queue, if it does."""
    urgency: float = 0
    held_removal: Removal | None = None
    """The removal that the post was under when it was last edited or deleted."""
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

    def with_revision(self, before: "Post | None", now: datetime, least: int = 1) -> "Post":
        """Raise the revision if the post's finding or text has changed since `before`."""
        if before and (self.finding, self.text) == (before.finding, before.text):
            return self
        return replace(self, revision=max(self.revision + 1, least), decided_at=now)
