"""Weigh moderators' decisions, banks, rules and reports into one action and a place in the queue.

A decision on a post beats its group's, which beats banks and rules. An allow covers only what
there was to see: a later bank entry or report reopens it, and a group's allow leaves each post's
own words to the rules.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple, get_args

from memesift_workers.domain.decisions import Decision, DecisionsAndReports
from memesift_workers.domain.policy.policy import Priority
from memesift_workers.domain.posts import OWN_CARD, Post
from memesift_workers.domain.verdicts import Action, Reason

_REPORTED = {
    "report": Reason(code="reported", message="Someone reported this post."),
    "appeal": Reason(code="appealed", message="The decision on this post was appealed."),
}
_VARIANT = Reason(code="variant_of_removed", message="It adds words to a meme that was removed.")
_URGENCY = {"low": -1, "normal": 0, "high": 1}
_RISK_OF_A_REPORT = 0.8


class _Flag(NamedTuple):
    """One ground for reviewing or removing a post."""

    reason: Reason
    action: Action
    priority: Priority
    source: str = "policy"
    about_post: bool = False
    since: datetime | None = None


def worst_action(actions: Iterable[Action]) -> Action:
    return max(actions, key=get_args(Action).index, default="allow")


def decide_action(post: Post, said: DecisionsAndReports) -> Post:
    """Return the post with its action, source, reasons, card and urgency."""
    if post.finding.status == "deleted":
        return replace(post, open_reports=(), card=None, urgency=0)
    direct = next((each for each in said.on_post[::-1] if each.edition == post.edition), None)
    alone = direct is not None and direct.scope == "post"
    decision = direct if alone else _latest(said.on_group, post.finding.channel)
    source = "policy" if not decision else "moderator" if decision == direct else "group"

    action: Action
    flags = _flags(post, said)
    if decision and decision.action == "remove":
        action, flags = "remove", []
        whose = "it" if source == "moderator" else "a copy of it"
        message = f"A moderator removed {whose} for {decision.category}."
        reasons = [Reason(code=decision.category or "other", message=message)]
    else:
        if decision:
            flags = _unexcused(flags, decision, direct is not None and direct.action == "allow")
        action = worst_action(flag.action for flag in flags)
        sources = [flag.source for flag in flags if flag.action == action] or [source]
        source = "bank" if "bank" in sources else sources[0]
        reasons = [flag.reason for flag in flags]

    reports = tuple(
        kind
        for kind, at in sorted(said.reports.items())
        if not _is_answered(kind, at, post, direct, decision)
    )
    if reports and action == "allow":
        action = "review"
    reasons += [_REPORTED[kind] for kind in reports]
    post = post.with_finding(action=action, source=source, reasons=reasons)

    audited = post.audit and not decision and action == "allow"
    if not (action == "review" or reports or audited):
        return replace(post, open_reports=reports, card=None, urgency=0)
    personal = "appeal" in reports or (reports and post.text) or any(f.about_post for f in flags)
    apart = alone or personal or audited or post.finding.copy_group is None
    risk = max([*(post.finding.risk or {}).values(), _RISK_OF_A_REPORT * bool(reports)])
    level = max([_URGENCY[flag.priority] for flag in flags] + [0 if reports else -1])
    card = OWN_CARD if apart else f"group-{post.finding.copy_group}"
    return replace(post, open_reports=reports, card=card, urgency=round(level + risk, 4))


def _latest(decisions: Sequence[Decision], channel: str | None) -> Decision | None:
    return next((each for each in decisions[::-1] if each.reaches(channel)), None)


def _flags(post: Post, said: DecisionsAndReports) -> list[_Flag]:
    if error := post.finding.error:
        return [_Flag(Reason(code=error.code, message=error.message), "review", "low")]
    flags = []
    for fired in post.fired:
        if not fired.shadow:
            reason = Reason(code=fired.code, rule=fired.rule, message=fired.message)
            flags.append(_Flag(reason, fired.action, fired.priority, about_post=fired.about_post))
    for match in post.banks:
        if match.action != "none":
            reason = Reason(code="bank", message=f"It matches the bank {match.bank}.")
            flags.append(_Flag(reason, match.action, "high", "bank", since=match.added_at))
    latest = (_latest(decisions, post.finding.channel) for decisions in said.on_originals)
    if times := [each.decided_at for each in latest if each and each.action == "remove"]:
        flags.append(_Flag(_VARIANT, "review", "high", "group", since=max(times)))
    return flags


def _unexcused(flags: list[_Flag], allow: Decision, words_seen: bool) -> list[_Flag]:
    """Keep what an allow does not cover.

    What reopens an allow goes to a person, and never removes.
    """
    return [
        flag._replace(action="review") if flag.since else flag
        for flag in flags
        if (flag.since and flag.since > allow.decided_at) or (flag.about_post and not words_seen)
    ]


def _is_answered(
    kind: str, at: datetime, post: Post, direct: Decision | None, decision: Decision | None
) -> bool:
    """Tell whether a report is answered.

    A group's decision answers it only if it is unambiguous.
    """
    if direct and direct.decided_at > at:
        return True
    if not decision or decision.decided_at < at:
        return False
    if kind == "appeal":
        return decision.action == "allow" and not post.text
    return decision.action == "remove" or not post.text
