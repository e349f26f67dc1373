"""Replay stored facts under a draft policy, and find thresholds for a review budget."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, Row, text

from memesift_core.errors import UserError
from memesift_models.bundles.adjustments import as_logits, as_scores
from memesift_models.bundles.manifest import RISKS
from memesift_workers.domain.policy.default import DEFAULT_THRESHOLDS
from memesift_workers.domain.policy.facts import Context, Facts
from memesift_workers.domain.policy.policy import Policy
from memesift_workers.store.database import sql

_EXAMPLES = 5
_ACTIONS = ("allow", "review", "remove")
_RANGE = "status = 'ok' AND first_seen_at >= :since AND first_seen_at < :until AND origin = :origin"
_FACTS = f"""
    SELECT id, caption, text, author, channel, labels, banks, context, fired, (
        SELECT CASE WHEN edition = items.edition THEN action END FROM rulings
        WHERE item_key = items.key AND undone_at IS NULL ORDER BY decided_at DESC, id DESC LIMIT 1
    ) AS decided
    FROM items WHERE {_RANGE} ORDER BY first_seen_at DESC LIMIT :most"""
_MOST = ", ".join(f"coalesce(max(CAST(risk->>'{risk}' AS float)), 0)" for risk in RISKS)
_OTHER_RULE = f'$[*] ? (!exists(@.shadow) && !(@.rule like_regex "^({"|".join(RISKS)})$"))'
_CARDS = f"""
    SELECT {_MOST}, bool_or(coalesce(fired @? '{_OTHER_RULE}', false))
    FROM items WHERE {_RANGE} GROUP BY coalesce(copy_group, -analysis_id)"""


class Example(NamedTuple):
    id: str
    caption: str
    rules: list[str]


@dataclass
class Backtest:
    """Of the rules alone: decisions and banks would still come first, and no cap is applied."""

    origin: str
    memes: int = 0
    changes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By the action that rules gave then, and would give now."""
    examples: dict[tuple[str, str], list[Example]] = field(
        default_factory=lambda: defaultdict(list)
    )
    fired: Counter[str] = field(default_factory=Counter)
    failed: Counter[str] = field(default_factory=Counter)
    decided: Counter[str] = field(default_factory=Counter)
    """Moderators' decisions, by action. The rest count those that were flagged."""
    flagged_then: Counter[str] = field(default_factory=Counter)
    flagged_now: Counter[str] = field(default_factory=Counter)
    by_rule: Counter[tuple[str, str]] = field(default_factory=Counter)


def run_backtest(
    connection: Connection, draft: Policy, since: datetime, until: datetime, most: int | None = None
) -> Backtest:
    """On the stream's memes, newest first, or on scanned ones if it has none."""
    chosen = _chosen(connection, since, until)
    result = Backtest(chosen["origin"])
    for row in _rows(connection, chosen | {"most": most}):
        caption, text_, author, channel = (each or "" for each in row[1:5])
        banks = tuple(match["bank"] for match in row.banks or ())
        facts = Facts(Context(**row.context), caption, text_, author, channel, row.labels, banks)
        outcomes = draft.outcomes(facts.variables())
        live = {name: fires for name, fires in outcomes.items() if not draft.rules[name].shadow}
        now = _worst(
            [draft.rules[n].action if fires is True else "review" for n, fires in live.items()]
        )
        then = _worst([f.get("action", "review") for f in row.fired or () if not f.get("shadow")])
        result.memes += 1
        for name, fires in outcomes.items():
            (result.fired if fires is True else result.failed)[name] += 1
        if now != then:
            result.changes[then, now] += 1
            if len(result.examples[then, now]) < _EXAMPLES:
                rules = list(live) or [each["rule"] for each in row.fired or ()]
                result.examples[then, now].append(Example(row.id, row.caption, rules))
        if row.decided:
            result.decided[row.decided] += 1
            result.flagged_then[row.decided] += then != "allow"
            result.flagged_now[row.decided] += now != "allow"
            result.by_rule.update((name, row.decided) for name in outcomes)
    return result


def suggest_thresholds(
    connection: Connection, budget: int, since: datetime, until: datetime
) -> tuple[dict[str, float], float]:
    """The default thresholds, moved together to fit the budget; and the cards a day then."""
    chosen = _chosen(connection, since, until)
    span = f"SELECT max(first_seen_at) - min(first_seen_at) FROM items WHERE {_RANGE}"
    days = max(1, sql(connection, span, **chosen).scalar_one().total_seconds() / 86_400)
    cards = np.fromiter(map(tuple, sql(connection, _CARDS, **chosen)), (float, len(RISKS) + 1))
    risks, otherwise = cards[cards[:, -1] == 0, :-1], cards[:, -1].sum()
    if (room := int(budget * days - otherwise)) < 0:
        raise UserError(f"Rules on other facts than risks fill {otherwise / days:.0f} cards a day.")
    usual = _log_odds(np.array([DEFAULT_THRESHOLDS[risk] for risk in RISKS]))
    margins = np.sort((_log_odds(risks) - usual).max(1, initial=-np.inf))[::-1]
    shift = margins[room] if room < len(margins) else 0
    thresholds = np.ceil(as_scores((usual + shift)[:, None])[:, 0] * 1e4 - 1e-6) / 1e4
    expected = (otherwise + (risks > thresholds).any(1).sum()) / days
    return dict(zip(RISKS, thresholds.tolist(), strict=True)), expected


def _chosen(connection: Connection, since: datetime, until: datetime) -> dict[str, Any]:
    for origin in ("stream", "scan"):
        chosen = {"since": since, "until": until, "origin": origin}
        if sql(connection, f"SELECT 1 FROM items WHERE {_RANGE} LIMIT 1", **chosen).first():
            return chosen
    raise UserError("No memes were judged in that time.")


def _rows(connection: Connection, values: dict[str, Any]) -> Iterator[Row]:
    return iter(connection.execute(text(_FACTS).execution_options(yield_per=2_000), values))


def _worst(actions: list[str]) -> str:
    return max(actions, key=_ACTIONS.index, default="allow")


def _log_odds(risks: np.ndarray) -> np.ndarray:
    return as_logits(risks.reshape(-1, 1)).reshape(risks.shape)
