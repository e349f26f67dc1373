"""All that is kept of one id."""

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
    """None until a post or a delete has arrived."""
    text: str | None = None
    analysis_id: int | None = None
    edition: int = 0
    """Rises when the picture or the text changes. A decision on a post holds for one edition."""
    context: Context | None = None
    fired: tuple[Fired, ...] = ()
    banks: tuple[BankMatch, ...] = ()
    audit: bool = False
    open_reports: tuple[str, ...] = ()
    card: str | None = None
    """Where it waits in the queue, if it does."""
    urgency: float = 0
    gone: Gone | None = None
    """Only its marker is left, which has no id."""

    def verdict(self) -> Verdict:
        heading = {"id": self.id, "revision": self.revision, "decided_at": self.decided_at}
        return Verdict.model_construct(**heading, **dict(self.finding))  # type: ignore[arg-type]

    def facts(self) -> Facts:
        """Of an item whose picture was read."""
        finding = self.finding
        words = (finding.caption, self.text, finding.author, finding.channel)
        caption, text, author, channel = (each or "" for each in words)
        banks = tuple(match.bank for match in self.banks)
        context = self.context or Context()
        return Facts(context, caption, text, author, channel, finding.labels or {}, banks)

    def with_finding(self, **fields: object) -> "Post":
        return replace(self, finding=self.finding.model_copy(update=fields))

    def with_revision(self, before: "Post | None", now: datetime) -> "Post":
        """Its revision rises only if what it says has changed."""
        if before and (self.finding, self.text) == (before.finding, before.text):
            return self
        return replace(self, revision=self.revision + 1, decided_at=now)
