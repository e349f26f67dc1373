"""Weigh a held removal, the decisions and the flags into the action for one picture or text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, get_args

from memesift_workers.domain import circumstances
from memesift_workers.domain.decisions import Decision, DecisionsAndReports
from memesift_workers.domain.flags import Flag, open_flags
from memesift_workers.domain.posts import Post, Removal
from memesift_workers.domain.statements import Circumstances, Source
from memesift_workers.domain.verdicts import Action, Reason

EDITED = Reason(code="edited", message="It has been edited since it was removed.")

_REFUSED = Reason(code="appeal_refused", message="A moderator refused the appeal.")


class Outcome(NamedTuple):
    """A post's action before its reports are counted, with the flags that are still open."""

    action: Action
    source: Source
    reasons: list[Reason]
    flags: Sequence[Flag] = ()
    removal: Circumstances | None = None


def worst_action(actions: Iterable[Action]) -> Action:
    return max(actions, key=get_args(Action).index, default="allow")


def outcome_of(post: Post, said: DecisionsAndReports, governing: list[Decision]) -> Outcome:
    """Weigh what bears on a post, or on one of its parts, under the decisions that govern it."""
    direct, decision = said.direct(post.edition), governing[0] if governing else None
    source: Source = "policy" if not decision else "moderator" if decision == direct else "group"
    if held := _held(post, said):
        return Outcome(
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
        return Outcome("remove", source, reasons, (), removal)
    flags = open_flags(post, said, governing)
    action = worst_action(flag.action for flag in flags)
    ranked = sorted(flags, key=lambda flag: flag.action != action)  # the deciding reasons first
    sources = [flag.source for flag in flags if flag.action == action] or [source]
    source = "bank" if "bank" in sources else sources[0]
    automatic = circumstances.of_flags(flags, source) if action == "remove" else None
    return Outcome(action, source, [flag.reason for flag in ranked], flags, automatic)


def _held(post: Post, said: DecisionsAndReports) -> Removal | None:
    """Return the removal of an earlier edition, unless someone has undone it or seen the edit."""
    held = post.held_removal
    return held if held and still_holds(held, said) and not said.direct(post.edition) else None


def still_holds(removal: Removal, said: DecisionsAndReports) -> bool:
    return removal.automatic or any(id_ in said.standing for id_ in removal.decisions)
