"""List the grounds for reviewing or removing a post, less those that moderators have excused."""

from collections.abc import Sequence
from typing import NamedTuple

from memesift_workers.domain.decisions import Decision, DecisionsAndReports
from memesift_workers.domain.policy.policy import Fired, Priority
from memesift_workers.domain.posts import BankMatch, Post
from memesift_workers.domain.statements import Source
from memesift_workers.domain.verdicts import Action, Reason

VARIANT = Reason(code="variant_of_removed", message="It adds words to a meme that was removed.")


class Flag(NamedTuple):
    """One ground for reviewing or removing a post."""

    reason: Reason
    action: Action
    priority: Priority
    source: Source = "policy"
    about_post: bool = False
    """Whether it is about this post's own words or author, and so needs a card of its own."""
    category: str | None = None


def open_flags(post: Post, said: DecisionsAndReports, allows: Sequence[Decision]) -> list[Flag]:
    """Return the post's flags that `allows`, the allows that govern it, do not excuse."""
    direct = said.direct(post.edition)
    seen = direct if allows and direct and direct.action == "allow" else None
    if error := post.finding.error:
        return (
            [] if seen else [Flag(Reason(code=error.code, message=error.message), "review", "low")]
        )
    flags = []
    for fired in post.fired:
        if not (fired.shadow or seen or _is_rule_excused(fired, allows)):
            reason = Reason(code=fired.code, rule=fired.rule, message=fired.message)
            flags.append(
                Flag(
                    reason, fired.action, fired.priority, "policy", fired.about_post, fired.category
                )
            )
    for match in post.banks:
        if match.action != "none" and not _is_bank_excused(match, allows):
            reason = Reason(code="bank", message=f"It matches the bank {match.bank}.")
            flags.append(Flag(reason, match.action, "high", "bank", category=match.category))
    if _is_unexcused_variant(post, said, allows):
        flags.append(Flag(VARIANT, "review", "high", "group"))
    return flags


def _is_rule_excused(fired: Fired, allows: Sequence[Decision]) -> bool:
    """Tell whether an allow of a copy showed this rule. It never saw this post's own words."""
    return not fired.about_post and any(fired.rule in each.shown_rules for each in allows)


def _is_bank_excused(match: BankMatch, allows: Sequence[Decision]) -> bool:
    """Tell whether an allow showed this match, and had the right to override a bank that holds."""
    return any(
        match.bank in each.shown_banks
        and match.added_at < each.decided_at
        and (each.overrides_banks or not match.holds)
        for each in allows
    )


def _is_unexcused_variant(
    post: Post, said: DecisionsAndReports, allows: Sequence[Decision]
) -> bool:
    """Tell whether the post adds words to a removed meme, and no allow has shown that since."""
    for decisions in said.on_originals:
        latest = next(
            (each for each in decisions[::-1] if each.reaches(post.finding.channel)), None
        )
        if latest and latest.action == "remove":
            later = (each for each in allows if each.decided_at > latest.decided_at)
            if not any(VARIANT.code in each.shown_rules or each in said.on_post for each in later):
                return True
    return False
