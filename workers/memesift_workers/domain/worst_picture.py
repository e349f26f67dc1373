"""Join the outcomes of a post's pictures into the post's own."""

from collections.abc import Iterable, Sequence

from memesift_workers.domain.outcomes import Outcome, worst_action
from memesift_workers.domain.posts import Post
from memesift_workers.domain.verdicts import Reason


def worst_of_pictures(post: Post, outcomes: Sequence[Outcome]) -> tuple[Post, Outcome]:
    """Let the worst of a post's pictures lead, and give each the reasons that are its own."""
    parts, action = post.parts(), worst_action(each.action for each in outcomes)
    deciding = [nth for nth, each in enumerate(outcomes) if each.action == action]
    deciding.sort(key=lambda nth: _weight(parts[nth], outcomes[nth]), reverse=True)
    readable = [nth for nth in (*deciding, *range(len(parts))) if parts[nth].context]
    post = post.with_parts(parts, (readable or deciding)[0])
    own = [_own_reasons(each, outcomes) for each in outcomes]
    images = zip(post.finding.images or (), own, strict=True)
    post = post.with_finding(images=[e.model_copy(update={"reasons": r}) for e, r in images])
    if len(parts) == 1:
        return post, outcomes[0]
    flags = [flag for nth in deciding for flag in outcomes[nth].flags]
    # Only a post whose flags are all on one copy group can wait on that group's card.
    flagged_groups = {parts[nth].finding.copy_group for nth in deciding if outcomes[nth].flags}
    if flagged_groups != {post.finding.copy_group}:
        flags = [flag._replace(about_post=True) for flag in flags]
    worst, removal = outcomes[deciding[0]], outcomes[deciding[0]].removal
    if removal and own[deciding[0]]:
        removal = removal.model_copy(update={"image": deciding[0]})
    reasons = _joined_reasons([(nth, outcomes[nth].reasons, own[nth]) for nth in deciding])
    return post, Outcome(action, worst.source, reasons, flags, removal)


def _weight(part: Post, outcome: Outcome) -> tuple[bool, bool, float]:
    """Rank pictures that have the same action: a person's removal, a bank, and then by risk."""
    by_a_person = outcome.action == "remove" and not outcome.flags
    risks = part.context.picture_risk.values() if part.context else ()
    return by_a_person, outcome.source == "bank", max(risks, default=-1)


def _own_reasons(outcome: Outcome, outcomes: Sequence[Outcome]) -> list[Reason]:
    """Return the reasons that are about one picture, and not about its whole post."""
    if outcome.flags:
        return [flag.reason for flag in outcome.flags if not flag.about_post]
    return [] if all(each == outcome for each in outcomes) else outcome.reasons


def _joined_reasons(pictures: Iterable[tuple[int, list[Reason], list[Reason]]]) -> list[Reason]:
    """List each picture's own reasons under its number, and those about the whole post once."""
    joined: list[Reason] = []
    for nth, reasons, own in pictures:
        for reason in reasons:
            if reason in own:
                message = f"Picture {nth + 1}: {reason.message}"
                joined.append(reason.model_copy(update={"message": message}))
            elif all((each.code, each.rule) != (reason.code, reason.rule) for each in joined):
                joined.append(reason)
    return joined
