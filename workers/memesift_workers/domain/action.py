"""Weigh moderators' decisions, banks, rules and reports into one action and a place in the queue.

`docs/moderating.md` gives these rules in words.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

from memesift_workers.domain import circumstances
from memesift_workers.domain.decisions import Decision, DecisionsAndReports
from memesift_workers.domain.flags import Flag, open_flags
from memesift_workers.domain.policy.wording import Wording
from memesift_workers.domain.posts import OWN_CARD, Post, Removal
from memesift_workers.domain.statements import Circumstances, Source, Statement
from memesift_workers.domain.verdicts import Action, Finding, Reason

EDITED = Reason(code="edited", message="It has been edited since it was removed.")

_REFUSED = Reason(code="appeal_refused", message="A moderator refused the appeal.")
_REPORTED = {
    "report": Reason(code="reported", message="Someone reported this post."),
    "appeal": Reason(code="appealed", message="The decision on this post was appealed."),
}
_DEFAULT_WORDING = Wording()
_URGENCY = {"low": -1, "normal": 0, "high": 1}


class _Outcome(NamedTuple):
    """A post's action before its reports are counted, with the flags that are still open."""

    action: Action
    source: Source
    reasons: list[Reason]
    flags: Sequence[Flag] = ()
    removal: Circumstances | None = None


def worst_action(actions: Iterable[Action]) -> Action:
    return max(actions, key=get_args(Action).index, default="allow")


def decide_action(
    post: Post, said: DecisionsAndReports, wording: Wording = _DEFAULT_WORDING
) -> tuple[Post, dict[str, Decision]]:
    """Return the post with its action, source, reasons, statement, card and urgency.

    Also return the kinds of report that a decision has made moot, each with that decision.
    """
    if post.finding.status == "deleted":
        return replace(post, open_reports=(), card=None, urgency=0), {}
    governed = [each.governing(post.edition, post.finding.channel) for each in _each_part(said)]
    outcomes = list(map(_outcome, post.parts(), _each_part(said), governed))
    if post.pictures:
        post, (action, source, reasons, flags, removal) = _worst_of_pictures(post, outcomes)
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
    held = (
        post.held_removal if post.held_removal and _still_holds(post.held_removal, said) else None
    )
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


def _worst_of_pictures(post: Post, outcomes: Sequence[_Outcome]) -> tuple[Post, _Outcome]:
    """Let the worst of a post's pictures lead, and give each the reasons that are its own."""
    parts, action = post.parts(), worst_action(each.action for each in outcomes)

    def weight(nth: int) -> tuple:
        part, outcome = parts[nth], outcomes[nth]
        by_a_person = outcome.action == "remove" and not outcome.flags
        risks = part.context.picture_risk.values() if part.context else ()
        return by_a_person, outcome.source == "bank", max(risks, default=-1)

    deciding = [nth for nth, each in enumerate(outcomes) if each.action == action]
    deciding.sort(key=weight, reverse=True)
    readable = [nth for nth in (*deciding, *range(len(parts))) if parts[nth].context]
    post = post.with_parts(parts, (readable or deciding)[0])
    own = [_own_reasons(each, outcomes) for each in outcomes]
    images = zip(post.finding.images or (), own, strict=True)
    post = post.with_finding(images=[e.model_copy(update={"reasons": r}) for e, r in images])
    reasons: list[Reason] = []
    for nth in deciding:
        for reason in outcomes[nth].reasons:
            if reason in own[nth] and len(parts) > 1:
                reason = reason.model_copy(
                    update={"message": f"Picture {nth + 1}: {reason.message}"}
                )
            elif any((each.code, each.rule) == (reason.code, reason.rule) for each in reasons):
                continue
            reasons.append(reason)
    # Only a post whose flags are all on one copy group can wait on that group's card.
    alone = {parts[n].finding.copy_group for n in deciding if outcomes[n].flags} - {
        post.finding.copy_group
    }
    flags = [
        flag._replace(about_post=flag.about_post or bool(alone))
        for n in deciding
        for flag in outcomes[n].flags
    ]
    leading = outcomes[deciding[0]]
    removal = leading.removal
    if removal and own[deciding[0]] and len(parts) > 1:
        removal = removal.model_copy(update={"image": deciding[0]})
    return post, _Outcome(action, leading.source, reasons, flags, removal)


def _own_reasons(outcome: _Outcome, outcomes: Sequence[_Outcome]) -> list[Reason]:
    """Return the reasons that are about one picture, and not about its whole post."""
    if outcome.flags:
        return [flag.reason for flag in outcome.flags if not flag.about_post]
    return [] if all(each == outcome for each in outcomes) else outcome.reasons


def _outcome(post: Post, said: DecisionsAndReports, governing: list[Decision]) -> _Outcome:
    direct, decision = said.direct(post.edition), governing[0] if governing else None
    source: Source = "policy" if not decision else "moderator" if decision == direct else "group"
    if held := _held(post, said):
        return _Outcome(
            "remove", held.source, [held.reason(), EDITED], (), circumstances.of_held(held)
        )
    if decision and decision.action == "remove":
        whose = "it" if source == "moderator" else "a copy of it"
        is_named = decision.scope == "post" and decision.image is not None
        at_fault = f", because of picture {(decision.image or 0) + 1}" if is_named else ""
        message = f"A moderator removed {whose} for {decision.category}{at_fault}."
        reasons = [Reason(code=decision.category or "other", message=message)]
        if refused := bool(direct and direct.refused_appeal):
            # Where a rule or a bank had removed it, that is still the ground.
            grounds = [f.reason for f in open_flags(post, said, ()) if f.action == "remove"]
            reasons = [*(grounds if len(governing) == 1 else ()), *reasons, _REFUSED]
        removal = circumstances.of_decisions(governing, source, refused)
        return _Outcome("remove", source, reasons, (), removal)
    flags = open_flags(post, said, governing)
    action = worst_action(flag.action for flag in flags)
    ranked = sorted(flags, key=lambda flag: flag.action != action)  # the deciding reasons first
    sources = [flag.source for flag in flags if flag.action == action] or [source]
    source = "bank" if "bank" in sources else sources[0]
    automatic = circumstances.of_flags(flags, source) if action == "remove" else None
    return _Outcome(action, source, [flag.reason for flag in ranked], flags, automatic)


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
