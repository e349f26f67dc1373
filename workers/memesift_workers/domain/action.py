"""Weigh moderators' decisions, banks, rules and reports into one action and a place in the queue.

`docs/moderating.md` gives these rules in words.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

from memesift_workers.domain.decisions import Decision, DecisionsAndReports
from memesift_workers.domain.flags import Flag, open_flags
from memesift_workers.domain.posts import OWN_CARD, Post, Removal
from memesift_workers.domain.verdicts import Action, Reason, Source

EDITED = Reason(code="edited", message="It has been edited since it was removed.")

_REFUSED = Reason(code="appeal_refused", message="A moderator refused the appeal.")
_REPORTED = {
    "report": Reason(code="reported", message="Someone reported this post."),
    "appeal": Reason(code="appealed", message="The decision on this post was appealed."),
}
_URGENCY = {"low": -1, "normal": 0, "high": 1}


class _Outcome(NamedTuple):
    """A post's action before its reports are counted, with the flags that are still open."""

    action: Action
    source: Source
    reasons: list[Reason]
    flags: Sequence[Flag] = ()


def worst_action(actions: Iterable[Action]) -> Action:
    return max(actions, key=get_args(Action).index, default="allow")


def decide_action(post: Post, said: DecisionsAndReports) -> tuple[Post, dict[str, Decision]]:
    """Return the post with its action, source, reasons, card and urgency.

    Also return the kinds of report that a decision has made moot, each with that decision.
    """
    if post.finding.status == "deleted":
        return replace(post, open_reports=(), card=None, urgency=0), {}
    governing = said.governing(post.edition, post.finding.channel)
    action, source, reasons, flags = _outcome(post, said, governing)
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
    post = post.with_finding(action=action, source=source, reasons=reasons)
    return _queued(replace(post, open_reports=reports), flags, governing), moot


def removal_of(post: Post, said: DecisionsAndReports) -> Removal | None:
    """Return why a post is removed, for an edit or a delete to carry over. None if it is not."""
    held = (
        post.held_removal if post.held_removal and _still_holds(post.held_removal, said) else None
    )
    if post.finding.status == "deleted":
        return held
    if post.finding.action != "remove":
        return None
    governing = said.governing(post.edition, post.finding.channel)
    removal = Removal.of(post.finding, [each.id for each in governing if each.action == "remove"])
    if not held or any(e.action == "allow" and e.edition == post.edition for e in said.on_post):
        return removal
    # The earlier removal stands beneath the newer, so undoing the newer must not free the post.
    decisions = tuple(sorted({*held.decisions, *removal.decisions}))
    return removal.model_copy(update={"decisions": decisions, "automatic": held.automatic})


def _outcome(post: Post, said: DecisionsAndReports, governing: list[Decision]) -> _Outcome:
    direct, decision = said.direct(post.edition), governing[0] if governing else None
    source: Source = "policy" if not decision else "moderator" if decision == direct else "group"
    if held := _held(post, said):
        return _Outcome("remove", held.source, [held.reason(), EDITED])
    if decision and decision.action == "remove":
        whose = "it" if source == "moderator" else "a copy of it"
        message = f"A moderator removed {whose} for {decision.category}."
        reasons = [Reason(code=decision.category or "other", message=message)]
        if direct and direct.refused_appeal:
            # Where a rule or a bank had removed it, that is still the ground.
            grounds = [f.reason for f in open_flags(post, said, ()) if f.action == "remove"]
            reasons = [*(grounds if len(governing) == 1 else ()), *reasons, _REFUSED]
        return _Outcome("remove", source, reasons)
    flags = open_flags(post, said, governing)
    action = worst_action(flag.action for flag in flags)
    ranked = sorted(flags, key=lambda flag: flag.action != action)  # the deciding reasons first
    sources = [flag.source for flag in flags if flag.action == action] or [source]
    return _Outcome(
        action, "bank" if "bank" in sources else sources[0], [f.reason for f in ranked], flags
    )


def _held(post: Post, said: DecisionsAndReports) -> Removal | None:
    """Return the removal of an earlier edition, unless someone has undone it or seen the edit."""
    held = post.held_removal
    return held if held and _still_holds(held, said) and not said.direct(post.edition) else None


def _still_holds(removal: Removal, said: DecisionsAndReports) -> bool:
    return removal.automatic or any(id_ in said.standing for id_ in removal.decisions)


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
        or (reports and post.text)
        or (governing and governing[0].scope == "post")
        or any(flag.about_post for flag in flags)
    )
    level = max([_URGENCY[flag.priority] for flag in flags] + [0 if reports else -1])
    risk = max((finding.risk or {}).values(), default=0)
    if reports:  # above what any but the very highest scores give, and above its own score
        risk = 0.8 + 0.4 * risk
    card = OWN_CARD if alone else f"group-{finding.copy_group}"
    return replace(post, card=card, urgency=round(level + risk, 4))
