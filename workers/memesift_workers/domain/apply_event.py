"""Apply one event to the item that its id names."""

from dataclasses import dataclass, replace
from datetime import datetime

from memesift_core.errors import Rejected
from memesift_workers.domain.events import Event
from memesift_workers.domain.ordering import admit
from memesift_workers.domain.policy.facts import Context
from memesift_workers.domain.posts import Post
from memesift_workers.domain.verdicts import DELETED, Finding, rejected

REPORTS = ("report", "appeal")

_UNKNOWN = Rejected("unknown_id", "No post with this id has arrived.", retryable=True)


@dataclass(frozen=True)
class Judgement:
    """What the models made of an event's picture, before any rule or decision."""

    finding: Finding
    analysis_id: int | None = None
    context: Context | None = None


def is_shut_out(event: Event, before: Post | None) -> bool:
    """Whether a marker holds against the event, which then must leave no trace at all."""
    if not (before and before.gone and before.cursor):
        return False
    if before.gone == "pruned":
        return event.message.event not in REPORTS and not admit(before.cursor, event)[0]
    is_new = (
        event.record.timestamp_ms > before.cursor.timestamp_ms
        and event.digest not in before.cursor.digests
    )
    return not (is_new and event.message.event == "post" and admit(before.cursor, event)[0])


def apply_event(
    before: Post | None, event: Event, judgement: Judgement | None, now: datetime
) -> tuple[Post, bool]:
    """The item's content after `event`, and whether it is the judgement's, and so needs rules."""
    item = before or Post(event.id, rejected(_UNKNOWN), 0, now, now)
    if item.gone:
        item = replace(item, id=event.id, finding=rejected(_UNKNOWN), first_seen_at=now, gone=None)
    if event.message.event in REPORTS:
        takes_effect = judgement is not None and item.cursor is None
    else:
        takes_effect, mark = admit(item.cursor, event)
        item = replace(item, cursor=mark)
    if not takes_effect:
        return item, False
    new = judgement or Judgement(DELETED)
    text = event.message.text if judgement else None
    content = (new.finding.image_sha256, text, new.finding.error)
    if content != (item.finding.image_sha256, item.text, item.finding.error):
        item = replace(item, edition=item.edition + 1, fired=(), banks=(), audit=False)
    changes = {"finding": new.finding, "analysis_id": new.analysis_id, "context": new.context}
    return replace(item, text=text, **changes), new.context is not None  # type: ignore[arg-type]
