"""Weigh moderators' decisions, banks, rules and reports into one action, and a place in the queue.

A decision on a post beats its group's, which beats banks and rules. An allow covers only what
there was to see: a later bank entry or report reopens it, and a group's allow leaves each post's
own words to the rules.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, NamedTuple

from memesift_workers.domain.policy.policy import Priority
from memesift_workers.domain.posts import Post
from memesift_workers.domain.verdicts import Action, Reason

Scope = Literal["post", "channel", "everywhere"]
Category = Literal["hate", "abuse", "harm", "spam", "other"]

_REPORTED = {
    "report": Reason(code="reported", message="Someone reported this post."),
    "appeal": Reason(code="appealed", message="The decision on this post was appealed."),
}
_VARIANT = Reason(code="variant_of_removed", message="It adds words to a meme that was removed.")
_URGENCY = {"low": -1, "normal": 0, "high": 1}
_LEAST_REPORTED = 0.8


class Decision(NamedTuple):
    decided_at: datetime
    action: Action
    scope: Scope
    channel: str | None
    category: Category | None
    edition: int

    def reaches(self, channel: str | None) -> bool:
        """As a group's decision."""
        return self.scope == "everywhere" or (self.scope == "channel" and self.channel == channel)


@dataclass(frozen=True)
class DecisionsAndReports:
    """What people have said that bears on an item. Rulings are those that stand, oldest first."""

    own: Sequence[Decision] = ()
    """Made while looking at this item, of any scope."""
    group: Sequence[Decision] = ()
    originals: Sequence[Sequence[Decision]] = ()
    """Of each group that this one adds words to."""
    reports: Mapping[str, datetime] = field(default_factory=dict)


class _Claim(NamedTuple):
    reason: Reason
    action: Action
    priority: Priority
    source: str = "policy"
    own: bool = False
    since: datetime | None = None


def decide_action(item: Post, record: DecisionsAndReports) -> Post:
    if item.finding.status == "deleted":
        return replace(item, open_reports=(), card=None, urgency=0)
    own = next((each for each in record.own[::-1] if each.edition == item.edition), None)
    alone = own is not None and own.scope == "post"
    ruling = own if alone else _latest(record.group, item.finding.channel)
    source = "policy" if not ruling else "moderator" if ruling == own else "group"

    action: Action
    claims = _claims(item, record)
    if ruling and ruling.action == "remove":
        action, claims = "remove", []
        whose = "it" if source == "moderator" else "a copy of it"
        message = f"A moderator removed {whose} for {ruling.category}."
        reasons = [Reason(code=ruling.category or "other", message=message)]
    else:
        if ruling:
            claims = _still_open(claims, ruling, own is not None and own.action == "allow")
        worst = max(claims, key=lambda c: (c.action == "remove", c.source == "bank"), default=None)
        action, source = (worst.action, worst.source) if worst else ("allow", source)
        reasons = [claim.reason for claim in claims]

    reports = tuple(
        kind
        for kind, at in sorted(record.reports.items())
        if not _heard(kind, at, item, own, ruling)
    )
    if reports and action == "allow":
        action = "review"
    item = item.with_finding(
        action=action, source=source, reasons=reasons + [_REPORTED[k] for k in reports]
    )

    audited = item.audit and not ruling and action == "allow"
    if not (action == "review" or reports or audited):
        return replace(item, open_reports=reports, card=None, urgency=0)
    personal = "appeal" in reports or (reports and item.text) or any(claim.own for claim in claims)
    apart = alone or personal or audited or item.finding.copy_group is None
    risk = max([*(item.finding.risk or {}).values(), _LEAST_REPORTED * bool(reports)])
    level = max([_URGENCY[claim.priority] for claim in claims] + [0 if reports else -1])
    card = "own" if apart else f"group-{item.finding.copy_group}"
    return replace(item, open_reports=reports, card=card, urgency=round(level + risk, 4))


def _latest(rulings: Sequence[Decision], channel: str | None) -> Decision | None:
    return next((each for each in rulings[::-1] if each.reaches(channel)), None)


def _claims(item: Post, record: DecisionsAndReports) -> list[_Claim]:
    if error := item.finding.error:
        return [_Claim(Reason(code=error.code, message=error.message), "review", "low")]
    claims = [
        _Claim(
            Reason(code=f.code, rule=f.rule, message=f.message),
            f.action,
            f.priority,
            own=f.about_post,
        )
        for f in item.fired
        if not f.shadow
    ]
    for match in item.banks:
        if match.action != "none":
            reason = Reason(code="bank", message=f"It matches the bank {match.bank}.")
            claims.append(_Claim(reason, match.action, "high", "bank", since=match.added_at))
    latest = (_latest(rulings, item.finding.channel) for rulings in record.originals)
    if times := [each.decided_at for each in latest if each and each.action == "remove"]:
        claims.append(_Claim(_VARIANT, "review", "high", "group", since=max(times)))
    return claims


def _still_open(claims: list[_Claim], allow: Decision, words_seen: bool) -> list[_Claim]:
    """What reopens an allow goes to a person, even from a bank that removes."""
    return [
        claim._replace(action="review") if claim.since else claim
        for claim in claims
        if (claim.since and claim.since > allow.decided_at) or (claim.own and not words_seen)
    ]


def _heard(
    kind: str, at: datetime, item: Post, own: Decision | None, ruling: Decision | None
) -> bool:
    """A group's decision answers a report only if nothing else could have been meant."""
    if own and own.decided_at > at:
        return True
    if not ruling or ruling.decided_at < at:
        return False
    if kind == "appeal":
        return ruling.action == "allow" and not item.text
    return ruling.action == "remove" or not item.text
