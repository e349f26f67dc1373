"""Change the thresholds in a policy's file, and leave its other rules and its comments alone."""

import re
from collections.abc import Mapping
from typing import Any

import tomlkit

from memesift_workers.domain.policy.default import DEFAULT_THRESHOLDS, default_source
from memesift_workers.domain.policy.policy import Policy


def adjustable_risks(policy: Policy) -> list[str]:
    """Return the risks whose rule only sends what is above a threshold to review.

    If there is no such rule, return the risks for which one can be added.
    """
    plain = [
        risk
        for risk in DEFAULT_THRESHOLDS
        if (rule := policy.rules.get(risk))
        and re.fullmatch(rf"\s*risk\.{risk}\s*>=?\s*[\d.e-]+\s*", rule.when)
        and (rule.action, rule.shadow) == ("review", False)
    ]
    return plain or [risk for risk in DEFAULT_THRESHOLDS if risk not in policy.rules]


def with_thresholds(policy: Policy, thresholds: Mapping[str, float]) -> str:
    """Return the policy's text, with these thresholds for some of its `adjustable_risks`."""
    file: Any = tomlkit.parse(policy.source)
    defaults: Any = tomlkit.parse(default_source(thresholds))["rules"]
    for risk, threshold in thresholds.items():
        if risk in file.get("rules", {}):
            rule = file["rules"][risk]
            rule[next(key for key in rule if key.lower() == "when")] = defaults[risk]["when"]
        elif "review" in file:
            file["review"][risk] = threshold
        else:
            file["rules"][risk] = defaults[risk].unwrap()
    return tomlkit.dumps(file)
