"""Write the default policy, which sends each risk to review above a threshold."""

import json
from collections.abc import Mapping
from pathlib import Path

from memesift_core.toml_file import read_toml

_RULES = read_toml(Path(__file__).with_name("default_rules.toml"))
DEFAULT_THRESHOLDS: dict[str, float] = {risk: rule["threshold"] for risk, rule in _RULES.items()}


def default_source(thresholds: Mapping[str, float] = DEFAULT_THRESHOLDS) -> str:
    """Return the text of the default policy's file, with these thresholds."""
    rules = (
        f'[rules.{risk}]\nwhen = "risk.{risk} > {threshold}"\n'
        f"message = {json.dumps(_RULES[risk]['message'])}\n"
        for risk, threshold in thresholds.items()
    )
    return "\n".join(
        ["# No rule here removes anything: scores send a meme to a moderator.\n", *rules]
    )
