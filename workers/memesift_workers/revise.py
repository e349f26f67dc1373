"""Apply one event to the item that its id names."""

from dataclasses import dataclass, replace
from datetime import datetime

from memesift_models.errors import Rejected
from memesift_workers.events import Event
from memesift_workers.ordering import Mark, admit
from memesift_workers.verdict import DELETED, Finding, Reason, Verdict, rejected

_REPORT_REASONS = {
    "report": Reason(code="reported", message="Someone reported this post."),
    "appeal": Reason(code="appealed", message="The decision on this post was appealed."),
}
_UNKNOWN = Rejected("unknown_id", "No post with this id has arrived.", retryable=True)


@dataclass(frozen=True)
class Judgement:
    """What the pipeline made of an event's picture."""

    finding: Finding
    analysis_id: int | None = None


@dataclass(frozen=True)
class Item:
    id: str
    finding: Finding
    revision: int
    decided_at: datetime
    mark: Mark | None = None
    """None until a post or a delete has arrived."""
    text: str | None = None
    analysis_id: int | None = None
    open_reports: tuple[str, ...] = ()

    def verdict(self) -> Verdict:
        heading = {"id": self.id, "revision": self.revision, "decided_at": self.decided_at}
        return Verdict.model_construct(**heading, **dict(self.finding))  # type: ignore[arg-type]


def revise(before: Item | None, event: Event, judgement: Judgement | None, now: datetime) -> Item:
    """The item after `event`. Its revision rises only if what it says has changed."""
    item = before or Item(event.id, rejected(_UNKNOWN), 0, now)
    kind = event.message.event
    if kind in _REPORT_REASONS:
        if judgement and item.mark is None:
            item = _judged(item, event, judgement)
        if item.finding.status != "deleted":
            item = replace(item, open_reports=tuple(sorted({*item.open_reports, kind})))
    else:
        takes_effect, mark = admit(item.mark, event)
        item = replace(item, mark=mark)
        if takes_effect and judgement:
            item = _judged(item, event, judgement)
        elif takes_effect:
            item = Item(item.id, DELETED, item.revision, item.decided_at, mark)
    item = replace(item, finding=_with_reports(item.finding, item.open_reports))
    if before and (item.finding, item.text) == (before.finding, before.text):
        return item
    return replace(item, revision=item.revision + 1, decided_at=now)


def _judged(item: Item, event: Event, judgement: Judgement) -> Item:
    return replace(
        item, finding=judgement.finding, analysis_id=judgement.analysis_id, text=event.message.text
    )


def _with_reports(finding: Finding, kinds: tuple[str, ...]) -> Finding:
    if not kinds:
        return finding
    own = [reason for reason in finding.reasons if reason not in _REPORT_REASONS.values()]
    action = "review" if finding.action == "allow" else finding.action
    reasons = own + [_REPORT_REASONS[kind] for kind in kinds]
    return finding.model_copy(update={"action": action, "reasons": reasons})
