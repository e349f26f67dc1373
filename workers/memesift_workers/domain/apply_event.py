"""Apply one event to the post that its id names."""

from dataclasses import replace
from datetime import datetime

from memesift_core.errors import Rejected
from memesift_workers.domain.events import Event
from memesift_workers.domain.judgement import Judgement
from memesift_workers.domain.ordering import admit, admit_pictures
from memesift_workers.domain.posts import Post, Removal
from memesift_workers.domain.verdicts import DELETED, Finding, rejected

REPORTS = ("report", "appeal")

_UNKNOWN = Rejected("unknown_id", "No post with this id has arrived.", retryable=True)


def is_barred(event: Event, before: Post | None) -> bool:
    """Tell whether an erased or pruned post's marker bars an event, which then leaves no trace."""
    if not (before and before.gone and before.cursor):
        return False
    if before.gone == "pruned":
        return event.message.event not in REPORTS and not admit(before.cursor, event)[0]
    is_new = (
        event.record.timestamp_ms > before.cursor.timestamp_ms
        and event.digest not in before.cursor.digests
    )
    return not (is_new and event.message.event == "post" and admit(before.cursor, event)[0])


def is_refused(event: Event, judgement: Judgement | None, before: Post | None) -> bool:
    """Tell whether a faulty message must leave its stored post as it is.

    A malformed message always does. A sound edit whose picture cannot be read does so only if the
    post is removed. Any other post may now show anything, so it goes to review.
    """
    if not (before and before.cursor and judgement and judgement.fault):
        return False
    code = judgement.fault.code
    is_malformed = code == "no_picture" or (event.error is not None and code != "too_large")
    return is_malformed or before.finding.action == "remove"


def apply_event(
    before: Post | None,
    event: Event,
    judgement: Judgement | None,
    now: datetime,
    removal: Removal | None = None,
) -> tuple[Post, bool]:
    """Return the post with its content after an event, and whether the rules must judge it.

    `removal` is why the post is removed now, if it is. An edit or a delete carries it over.
    """
    post = before or Post(event.id, rejected(_UNKNOWN), 0, now, now)
    if post.gone:
        post = replace(post, id=event.id, finding=rejected(_UNKNOWN), first_seen_at=now, gone=None)
    if event.message.event in REPORTS:
        takes_effect = judgement is not None and post.cursor is None
    elif judgement and (completed := admit_pictures(post.cursor, event)):
        takes_effect, post = True, replace(post, cursor=completed)
    else:
        takes_effect, cursor = admit(post.cursor, event)
        post = replace(post, cursor=cursor)
    if not takes_effect:
        return post, False
    new = judgement or Judgement(DELETED)
    if _content(new.finding, new.text) != _content(post.finding, post.text):
        post = replace(post, edition=post.edition + 1, fired=(), banks=(), audit=False)
        post = replace(post, held_removal=removal)
    names = ("finding", "text", "analysis_id", "context", "pictures")
    return replace(post, **{name: getattr(new, name) for name in names}), new.context is not None


def _content(finding: Finding, text: str | None) -> tuple:
    """Return what a decision on a post is about. A change to any of it is a new edition."""
    pictures = [(each.image_sha256, each.error) for each in finding.each_picture()]
    return pictures, text, finding.channel
