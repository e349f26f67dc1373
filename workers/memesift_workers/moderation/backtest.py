"""Replay stored facts under a draft policy, and find thresholds for a review budget."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, get_args

import numpy as np
from sqlalchemy import Connection

from memesift_core.errors import UserError
from memesift_models.bundles.adjustments import as_logits, as_scores
from memesift_models.bundles.manifest import RISKS
from memesift_workers.domain.action import worst_action
from memesift_workers.domain.policy.default import DEFAULT_THRESHOLDS
from memesift_workers.domain.policy.policy import Policy
from memesift_workers.moderation.rulebook import ListMatcher
from memesift_workers.store import posts
from memesift_workers.store.queries import backtesting
from memesift_workers.store.queries.backtesting import Period

_EXAMPLES = 5


class Example(NamedTuple):
    id: str
    caption: str
    rules: list[str]


@dataclass
class Backtest:
    """What the rules alone would do.

    Decisions and banks would still come first, and no cap applies.
    """

    origin: str
    memes: int = 0
    changes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Posts, by the action that the rules gave then and the one that they would give now."""
    examples: dict[tuple[str, str], list[Example]] = field(
        default_factory=lambda: defaultdict(list)
    )
    fired: Counter[str] = field(default_factory=Counter)
    failed: Counter[str] = field(default_factory=Counter)
    decided: Counter[str] = field(default_factory=Counter)
    """Moderators' decisions, by action. The counters below are of those posts."""
    flagged_then: Counter[str] = field(default_factory=Counter)
    flagged_now: Counter[str] = field(default_factory=Counter)
    by_rule: Counter[tuple[str, str]] = field(default_factory=Counter)


def run_backtest(
    connection: Connection, draft: Policy, since: datetime, until: datetime, most: int | None = None
) -> Backtest:
    """Try a draft on the stream's memes, newest first, or on scanned ones if there are none."""
    period = _period(connection, since, until)
    result = Backtest(period.origin)
    lists = ListMatcher().refresh(connection)  # a change to a list does not reach scanned files
    for row in backtesting.newest_posts(connection, period, most):
        fired_then = posts.fired_of(row)
        outcomes: dict[str, bool | str] = {}
        for stored in posts.facts_of(row):
            facts = stored.with_lists(lists.match(stored))
            fired_already = {name: True for name, each in outcomes.items() if each is True}
            outcomes |= draft.outcomes(facts.variables()) | fired_already
        actions = draft.actions(outcomes)
        then = worst_action(each.action for each in fired_then if not each.shadow)
        now = worst_action(actions.values())
        result.memes += 1
        for name, outcome in outcomes.items():
            (result.fired if outcome is True else result.failed)[name] += 1
        if now != then:
            result.changes[then, now] += 1
            if len(result.examples[then, now]) < _EXAMPLES:
                rules = list(actions) or [each.rule for each in fired_then]
                result.examples[then, now].append(
                    Example(row.id, row.caption or row.text or "", rules)
                )
        if row.decided:
            result.decided[row.decided] += 1
            result.flagged_then[row.decided] += then != "allow"
            result.flagged_now[row.decided] += now != "allow"
            result.by_rule.update((name, row.decided) for name in outcomes)
    return result


def suggest_thresholds(
    connection: Connection, budget: int, since: datetime, until: datetime
) -> tuple[dict[str, float], float]:
    """Move the default thresholds together to fit a budget. Return them, and the cards a day."""
    period = _period(connection, since, until)
    days = max(1, backtesting.span(connection, period).total_seconds() / 86_400)
    risks, flagged_anyway = backtesting.group_risks(connection, period)
    risks, fixed = risks[~flagged_anyway], flagged_anyway.sum()
    if (room := int(budget * days - fixed)) < 0:
        raise UserError(f"Rules on other facts than risks fill {fixed / days:.0f} cards a day.")
    usual = _log_odds(np.array([DEFAULT_THRESHOLDS[risk] for risk in RISKS]))
    margins = np.sort((_log_odds(risks) - usual).max(1, initial=-np.inf))[::-1]
    shift = margins[room] if room < len(margins) else 0
    thresholds = np.ceil(as_scores((usual + shift)[:, None])[:, 0] * 1e4 - 1e-6) / 1e4
    expected = (fixed + (risks > thresholds).any(1).sum()) / days
    return dict(zip(RISKS, thresholds.tolist(), strict=True)), expected


def _period(connection: Connection, since: datetime, until: datetime) -> Period:
    for origin in get_args(posts.Origin):
        if backtesting.has_posts(connection, period := Period(since, until, origin)):
            return period
    raise UserError("No memes were judged in that time.")


def _log_odds(risks: np.ndarray) -> np.ndarray:
    return as_logits(risks.reshape(-1, 1)).reshape(risks.shape)
