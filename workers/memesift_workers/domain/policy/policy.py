"""Evaluate a policy: a pure function from a post's facts to the rules that fire."""

import hashlib
import re
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any, Literal

from cel_expr_python import cel
from cel_expr_python.ext import ext_lists, ext_math, ext_strings
from pydantic import ConfigDict, Field, StrictBool

from memesift_core.frozen import Frozen
from memesift_workers.domain.policy.facts import Context, Facts
from memesift_workers.domain.policy.wording import Wording
from memesift_workers.domain.verdicts import Action

PLACEHOLDER = re.compile(r"\{([\w.]+)\}")
FAILED = "rule_failed"
CAPPED = "removal_cap"
DEFAULT_CAP = 1_000

Priority = Literal["low", "normal", "high"]

_LONGEST_VALUE = 100


class Rule(Frozen):
    """One rule of a policy file: a CEL condition, and what happens when it is true."""

    when: str = Field(min_length=1)
    message: str = ""
    action: Literal["review", "remove"] = "review"
    priority: Priority = "normal"
    daily_cap: int = Field(DEFAULT_CAP, ge=0)
    shadow: StrictBool = False
    category: str | None = None


class Fired(Frozen):
    """A rule that fired on a post. It is stored as JSON, under its fields' aliases."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    rule: str
    code: str
    message: str
    action: Literal["review", "remove"] = "review"
    priority: Priority = "normal"
    about_post: bool = Field(False, alias="own")
    """True if the rule fired on the post, not its meme, so allowing the group does not clear it."""
    shadow: bool = False
    policy_version: str | None = None
    """Set if the rule is of a later policy than its post's, and a bank or a list fired it."""
    category: str | None = None
    uncounted: bool = False
    """True if a bank removes the post anyway, so the rule has spent none of its cap on it."""

    @property
    def is_capped(self) -> bool:
        return self.code == CAPPED


class Policy:
    """A set of compiled rules, with the file's text as `source`. See `files.parse_policy`."""

    def __init__(self, rules: Mapping[str, Rule], source: str, wording: Wording) -> None:
        self.rules, self.source, self.wording = rules, source, wording
        self._programs = {name: compile_rule(rule.when) for name, rule in rules.items()}

    @cached_property
    def version(self) -> str:
        """Return a hash of the rules and the wording, which comments and layout do not affect."""
        meaning = sorted((k, e.model_dump_json(exclude_none=True)) for k, e in self.rules.items())
        if self.wording != Wording():
            meaning.append(("", self.wording.model_dump_json()))
        return hashlib.sha256(repr(meaning).encode()).hexdigest()[:12]

    @property
    def removes_on_a_score(self) -> bool:
        """Tell whether a rule that is not a shadow rule removes posts on a model's output."""
        removing = (rule for rule in self.rules.values() if rule.action == "remove")
        return any(not r.shadow and re.search("risk|scores|labels", r.when) for r in removing)

    def decide(self, facts: Facts) -> tuple[Fired, ...]:
        """Return the rules that fire on a post. A rule that fails asks for a review.

        The rules are evaluated again without the meme and without the post's text, to find out
        which part of the post each one is about.
        """
        variables = facts.variables()
        if not (outcomes := self.outcomes(variables)):
            return ()
        without_meme = self.outcomes(facts.without_meme().variables())
        without_text = self.outcomes(facts.without_text().variables()) if facts.text else outcomes
        apart = outcomes
        if facts.context.joint_risk:
            apart = self.outcomes(facts.without_joint_reading().variables())
        fired, text_only = [], facts.context.text_only
        for name, outcome in outcomes.items():
            rule, needs_text = self.rules[name], name not in without_text
            shared = rule.model_dump(include={"priority", "shadow"}) | {"rule": name}
            shared["category"] = self.category_of(name)
            shared["action"] = _action(rule, outcome)
            shared["about_post"] = (needs_text and not text_only) or without_meme.get(name) is True
            if outcome is True:
                part = "post's text" if needs_text or text_only else "meme"
                part = part if name in apart else "post as a whole"
                message = _fill(rule.message, variables | {"part": part}) or f"Rule `{name}` fired."
                fired.append(Fired(code=name, message=message, **shared))
            else:
                message = f"Rule `{name}` failed on this meme: {str(outcome)[:_LONGEST_VALUE]}"
                fired.append(Fired(code=FAILED, message=message, **shared))
        return tuple(fired)

    def category_of(self, rule: str) -> str | None:
        """Return the category that a rule carries, which by default is the one of its name."""
        return self.rules[rule].category or (rule if rule in self.wording.every_category else None)

    def actions(self, outcomes: Mapping[str, bool | str]) -> dict[str, Action]:
        """Return what each of these rules asks for, leaving out those in shadow."""
        rules = {name: self.rules[name] for name in outcomes}
        return {name: _action(r, outcomes[name]) for name, r in rules.items() if not r.shadow}

    def outcomes(self, variables: dict[str, Any]) -> dict[str, bool | str]:
        """Map each rule that fires to True, and each rule that fails to its error message."""
        activation = _environment().Activation(variables)
        outcomes: dict[str, bool | str] = {}
        for name, program in self._programs.items():
            try:
                result = program.eval(activation)
                value = result.value()
                if value is not False:
                    failed = result.type() == cel.Type.ERROR
                    cause = value if failed else "it gave neither true nor false"
                    outcomes[name] = value is True or re.sub(r"^[A-Z_]+: ", "", cause)
            except RuntimeError as error:
                outcomes[name] = str(error)
        return outcomes


def compile_rule(expression: str) -> Any:
    """Compile a CEL expression. Raises `RuntimeError` with CEL's description of a mistake."""
    return _environment().compile(expression)


def regex_error(pattern: str) -> str | None:
    """Say why CEL's engine, which is RE2 and not Python's, would refuse a regular expression."""
    probe = Policy({"probe": Rule(when="caption.matches(text)")}, "", Wording())
    outcome = probe.outcomes({"caption": "", "text": pattern}).get("probe")
    return outcome if isinstance(outcome, str) else None


@cache
def _environment() -> Any:
    kinds = cel.Type
    # Numbers are left untyped, or CEL would refuse to compare a score with 1.
    by_value = {bool: kinds.BOOL, str: kinds.STRING, list: kinds.List(kinds.STRING)}
    variables = Facts(Context()).variables()
    return cel.NewEnv(
        variables={name: by_value.get(type(value), kinds.DYN) for name, value in variables.items()},
        extensions=[ext_strings.ExtStrings(), ext_lists.ExtLists(), ext_math.ExtMath()],
    )


def _action(rule: Rule, outcome: bool | str) -> Action:
    return rule.action if outcome is True else "review"


def _fill(message: str, variables: dict[str, Any]) -> str:
    """Replace each `{fact}` in a rule's message with that fact's value."""

    def shown(found: re.Match[str]) -> str:
        value = variables[found[1]]
        value = ", ".join(value) if isinstance(value, list) else value
        return f"{value:.2f}" if isinstance(value, float) else str(value)[:_LONGEST_VALUE]

    return PLACEHOLDER.sub(shown, message)
