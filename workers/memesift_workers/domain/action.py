"""Weigh moderators' decisions, banks, rules and reports into one action and a place in the queue.

`docs/moderating.md` gives these rules in words.
"""

from collections.abc import Sequence
from dataclasses import replace

from memesift_workers.domain.decisions import Decision, DecisionsAndReports
from memesift_workers.domain.flags import Flag
from memesift_workers.domain.outcomes import EDITED, outcome_of, still_holds
from memesift_workers.domain.policy.wording import Wording
from memesift_workers.domain.posts import OWN_CARD, Post, Removal
from memesift_workers.domain.statements import Circumstances, Statement
from memesift_workers.domain.verdicts import Action, Finding, Reason
from memesift_workers.domain.worst_picture import worst_of_pictures

_REPORTED = {
    "report": Reason(code="reported", message="Someone reported this post."),
    "appeal": Reason(code="appealed", message="The decision on this post was appealed."),
}
_DEFAULT_WORDING = Wording()
_URGENCY = {"low": -1, "normal": 0, "high": 1}


def decide_action(
    post: Post, said: DecisionsAndReports, wording: Wording = _DEFAULT_WORDING
) -> tuple[Post, dict[str, Decision]]:
    """Return the post with its action, source, reasons, statement, card and urgency.

    Also return the kinds of report that a decision has made moot, each with that decision.
    """
    if post.finding.status == "deleted":
        return replace(post, open_reports=(), card=None, urgency=0), {}
    governed = [each.governing(post.edition, post.finding.channel) for each in _each_part(said)]
    outcomes = list(map(outcome_of, post.parts(), _each_part(said), governed))
    if post.pictures:
        post, (action, source, reasons, flags, removal) = worst_of_pictures(post, outcomes)
    else:
        action, source, reasons, flags, removal = outcomes[0]
    deciding = (
        g for g, each in zip(governed, outcomes, strict=True) if g and each.action == action
    )
    governing = max(deciding, key=lambda each: each[0].decided_at, default=[])
    moot = {
        kind: governing[0]
        for kind, received_at in said.reports.items()
        if governing
        and governing[0].decided_at > received_at
        and _is_moot(kind, governing[0], action)
    }
    reports = tuple(sorted(said.reports.keys() - moot.keys()))
    if reports and action == "allow":
        action = "review"
    reasons = reasons + [_REPORTED[kind] for kind in reports]
    statement = _statement(post.finding, removal, reasons, wording) if removal else None
    post = post.with_finding(action=action, source=source, reasons=reasons, statement=statement)
    return _queued(replace(post, open_reports=reports), flags, governing), moot


def removal_of(post: Post, said: DecisionsAndReports) -> Removal | None:
    """Return why a post is removed, for an edit or a delete to carry over. None if it is not."""
    held = post.held_removal if post.held_removal and still_holds(post.held_removal, said) else None
    if post.finding.status == "deleted":
        return held
    if post.finding.action != "remove":
        return None
    governed = (each.governing(post.edition, post.finding.channel) for each in _each_part(said))
    removing = {
        each.id: each for governing in governed for each in governing if each.action == "remove"
    }
    removal = Removal.of(post.finding, list(removing))
    if not held or any(e.action == "allow" and e.edition == post.edition for e in said.on_post):
        return removal
    # The earlier removal stands beneath the newer, so undoing the newer must not free the post.
    decisions = tuple(sorted({*held.decisions, *removal.decisions}))
    return removal.model_copy(update={"decisions": decisions, "automatic": held.automatic})


def _statement(
    before: Finding, removal: Circumstances, reasons: list[Reason], wording: Wording
) -> Statement | None:
    """Write a removal's statement. One that stands keeps its words, whatever policy is live.

    A removal that is older than statements stays without one, until its reasons change.
    """
    if before.statement:
        stands = before.statement.circumstances() == removal
    else:
        stands = (before.action, before.reasons) == ("remove", reasons)
    return before.statement if stands else wording.statement(removal, before.language)


def _each_part(said: DecisionsAndReports) -> Sequence[DecisionsAndReports]:
    return said.on_pictures or [said]


def _is_moot(kind: str, decision: Decision, action: Action) -> bool:
    """Tell whether a decision has given a report or an appeal what it asked for."""
    if kind == "report":
        return decision.action == "remove"
    return decision.action == "allow" and action == "allow"


def _queued(post: Post, flags: Sequence[Flag], governing: list[Decision]) -> Post:
    """Give a post its card and its urgency, if anything about it waits for a moderator."""
    finding, reports = post.finding, post.open_reports
    audited = post.audit and not governing and finding.action == "allow"
    edited = EDITED in finding.reasons
    if not (finding.action == "review" or reports or audited or edited):
        return replace(post, card=None, urgency=0)
    alone = (
        finding.copy_group is None
        or audited
        or edited
        or "appeal" in reports
        or (reports and (len(post.pictures) > 1 or (post.text and not post.is_text_only)))
        or (governing and governing[0].scope == "post")
        or any(flag.about_post for flag in flags)
    )
    level = max([_URGENCY[flag.priority] for flag in flags] + [0 if reports else -1])
    risk = max((finding.risk or {}).values(), default=0)
    if reports:  # above what any but the very highest scores give, and above its own score
        risk = 0.8 + 0.4 * risk
    card = OWN_CARD if alone else f"group-{finding.copy_group}"
    return replace(post, card=card, urgency=round(level + risk, 4))
