"""Say how each kind of removal came about, for its statement of reasons."""

from collections.abc import Iterable, Sequence

from memesift_workers.domain.decisions import CATEGORIES, Decision
from memesift_workers.domain.flags import Flag
from memesift_workers.domain.posts import Removal
from memesift_workers.domain.statements import Circumstances, Source


def of_decisions(
    removing: Sequence[Decision], source: Source, appeal_refused: bool
) -> Circumstances:
    """Describe a moderator's removal. `removing` is the decision, then those that it confirms."""
    first, decision = removing[-1], removing[0]
    return Circumstances(
        category=decision.category or "other",
        source=source,
        automated=False,
        detected_automatically=source == "group" or bool(first.shown_rules or first.shown_banks),
        reported=any(each.answers_report for each in removing),
        appeal_refused=appeal_refused,
        image=decision.image if decision.scope == "post" else None,
    )


def of_flags(flags: Sequence[Flag], source: Source) -> Circumstances:
    """Describe a removal by rules or banks. The first of them that has a category gives it."""
    removing = sorted((e for e in flags if e.action == "remove"), key=lambda e: e.source != source)
    named = (each.category for each in removing if each.category)
    category = next(named, None) or category_in(each.reason.code for each in removing)
    return Circumstances(
        category=category, source=source, automated=True, detected_automatically=True
    )


def of_held(removal: Removal) -> Circumstances:
    """Describe the removal of an earlier edition, which holds over an edit."""
    earlier = removal.circumstances or Circumstances(
        category=category_in([removal.code]),
        source=removal.source,
        automated=removal.automatic,
        detected_automatically=removal.source != "moderator",
    )
    return earlier.model_copy(update={"edited": True, "image": None})


def category_in(codes: Iterable[str]) -> str:
    """Return the category of a removal for which only its reasons' codes are known."""
    return next((code for code in codes if code in CATEGORIES), "other")
