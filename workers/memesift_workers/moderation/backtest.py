"""Replay stored facts under a draft policy, and find thresholds for a review budget."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, get_args

import numpy as np
from sqlalchemy import Connection, Row

from memesift_core.errors import UserError
from memesift_models.bundles.adjustments import as_logits, as_scores
from memesift_workers.domain.outcomes import worst_action
from memesift_workers.domain.policy.default import DEFAULT_THRESHOLDS
from memesift_workers.domain.policy.policy import Policy
from memesift_workers.domain.policy.thresholds import adjustable_risks, with_thresholds
from memesift_workers.moderation.evaluator import BatchEvaluator
from memesift_workers.moderation.reevaluate import AT_ONCE
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store import posts
from memesift_workers.store.queries import backtesting
from memesift_workers.store.queries.backtesting import Period

_EXAMPLES = 5
# The check refuses a threshold of 1, which no score can pass.
_HIGHEST_THRESHOLD = 0.9999


class Example(NamedTuple):
    id: str
    caption: str
    rules: list[str]


@dataclass
class Backtest:
    """How a draft differs from the live policy, when both are replayed without their caps."""

    origin: str
    memes: int = 0
    changes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Posts, by the action that the live policy gives and the one that the draft would."""
    settled: int = 0
    """Posts whose rules would ask for another action, but which a decision or a bank holds."""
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


class _Difference(NamedTuple):
    """A post on which the two policies fire other rules."""

    row: Row
    rules: list[str]
    asks_for_another_action: bool


def run_backtest(
    connection: Connection,
    rulebook: Rulebook,
    draft: Policy,
    since: datetime,
    until: datetime,
    most: int | None = None,
) -> Backtest:
    """Try a draft on the stream's memes, newest first, or on scanned ones if there are none."""
    period = _period(connection, since, until)
    result, live = Backtest(period.origin), rulebook.policy.refresh(connection)
    lists = rulebook.lists.refresh(connection)  # a change to a list does not reach scanned files
    edited = {name for name, rule in draft.rules.items() if rule != live.rules.get(name)}
    differences: list[_Difference] = []
    for row in backtesting.newest_posts(connection, period, most):
        parts = [each.with_lists(lists.match(each)).variables() for each in posts.facts_of(row)]
        outcomes = _outcomes(draft, parts)
        was, asked = live.actions(_outcomes(live, parts)), draft.actions(outcomes)
        then, now = worst_action(was.values()), worst_action(asked.values())
        result.memes += 1
        for name, outcome in outcomes.items():
            (result.fired if outcome is True else result.failed)[name] += 1
        if was != asked or edited & asked.keys():
            differences.append(_Difference(row, list(asked or was), then != now))
        if len(differences) == AT_ONCE:
            _weigh(connection, rulebook, (live, draft), differences, result)
            differences.clear()
        if row.decided:
            result.decided[row.decided] += 1
            result.flagged_then[row.decided] += then != "allow"
            result.flagged_now[row.decided] += now != "allow"
            result.by_rule.update((name, row.decided) for name in outcomes)
    _weigh(connection, rulebook, (live, draft), differences, result)
    return result


def suggest_policy(
    connection: Connection, live: Policy, budget: int, since: datetime, until: datetime
) -> tuple[str, float]:
    """Move the thresholds together to fit a budget. Return the policy, and the cards a day."""
    if not (names := adjustable_risks(live)):
        raise UserError(
            "No rule has a threshold to move, as `risk.hate > 0.6` in [rules.hate] does."
        )
    period = _period(connection, since, until)
    days = max(1, backtesting.span(connection, period).total_seconds() / 86_400)
    risks, flagged_anyway = backtesting.group_risks(connection, period, names)
    risks, fixed = risks[~flagged_anyway], flagged_anyway.sum()
    if (room := int(budget * days - fixed)) < 0:
        raise UserError(f"Rules on other facts than risks fill {fixed / days:.0f} cards a day.")
    usual = _log_odds(np.array([DEFAULT_THRESHOLDS[risk] for risk in names]))
    margins = np.sort((_log_odds(risks) - usual).max(1, initial=-np.inf))[::-1]
    shift = margins[room] if room < len(margins) else 0
    thresholds = np.ceil(as_scores((usual + shift)[:, None])[:, 0] * 1e4 - 1e-6) / 1e4
    thresholds = thresholds.clip(max=_HIGHEST_THRESHOLD)
    expected = (fixed + (risks > thresholds).any(1).sum()) / days
    return with_thresholds(live, dict(zip(names, thresholds.tolist(), strict=True))), expected


def _outcomes(policy: Policy, parts: Sequence[dict[str, Any]]) -> dict[str, bool | str]:
    """Return the rules that fire on any of a post's parts, and those that only fail."""
    outcomes: dict[str, bool | str] = {}
    for variables in parts:
        fired_already = {name: True for name, each in outcomes.items() if each is True}
        outcomes |= policy.outcomes(variables) | fired_already
    return outcomes


def _weigh(
    connection: Connection,
    rulebook: Rulebook,
    policies: tuple[Policy, Policy],
    differences: Sequence[_Difference],
    result: Backtest,
) -> None:
    """Count the posts whose action would change, once decisions, banks and reports are weighed."""
    stored = {bytes(each.row.key): posts.as_post(each.row) for each in differences}
    evaluator = BatchEvaluator(connection, rulebook, stored, list(stored.values()), live=False)
    for (key, post), (row, rules, asks_for_another) in zip(
        stored.items(), differences, strict=True
    ):
        then, now = evaluator.actions_under(key, post, policies)
        if then == now:
            result.settled += asks_for_another
            continue
        result.changes[then, now] += 1
        if len(examples := result.examples[then, now]) < _EXAMPLES:
            examples.append(Example(row.id, row.caption or row.text or "", rules))


def _period(connection: Connection, since: datetime, until: datetime) -> Period:
    for origin in get_args(posts.Origin):
        if backtesting.has_posts(connection, period := Period(since, until, origin)):
            return period
    raise UserError("No memes were judged in that time.")


def _log_odds(risks: np.ndarray) -> np.ndarray:
    return as_logits(risks.reshape(-1, 1)).reshape(risks.shape)
