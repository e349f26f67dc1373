"""Read a policy file, naming the line and the cause of any mistake."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError, create_model

from memesift_core.errors import UserError, first_problem
from memesift_core.frozen import Frozen
from memesift_core.toml_file import parse_toml, read_text, read_toml
from memesift_models.bundles.manifest import RISKS, Head
from memesift_workers.domain.policy.cautions import meta_keys
from memesift_workers.domain.policy.default import DEFAULT_THRESHOLDS, default_source
from memesift_workers.domain.policy.facts import Context, Facts
from memesift_workers.domain.policy.policy import PLACEHOLDER, Policy, Rule, compile_rule

MAX_BYTES = 1_000_000

_HERE = Path(__file__).parent
_CONTACTS = "https://example.com someone@example.com +1 415 555 2671"
_COMPUTED_KEY = re.compile(r"""\bmeta\s*\[\s*+[^"']""")
_Threshold = Annotated[float, Field(ge=0, le=1, strict=True)]


def _lower_case(rule: Any) -> Any:
    """Lower-case a rule's keys, action and priority, so that a file may use any case."""
    if not isinstance(rule, dict):
        return rule
    fields = {name.lower(): value for name, value in rule.items()}
    choices = fields.keys() & {"action", "priority"}
    return fields | {name: str(fields[name]).strip().lower() for name in choices}


_threshold_fields: dict[str, Any] = dict.fromkeys(DEFAULT_THRESHOLDS, _Threshold)
_Thresholds = create_model("_Thresholds", __base__=Frozen, **_threshold_fields)


class _File(Frozen):
    """The structure of a policy file."""

    rules: dict[
        Annotated[str, Field(pattern=r"^[\w-]{1,64}$")],
        Annotated[Rule, BeforeValidator(_lower_case)],
    ] = {}
    review: _Thresholds | None = None
    """A shorthand for the default rules, with these thresholds."""


def load_policy(path: Path | None) -> Policy:
    """Read a policy file, or the default policy if `path` is None. Raises `UserError`."""
    if path is None:
        return parse_policy(default_source(), "The default policy")
    return parse_policy(read_text(path), str(path))


def parse_policy(source: str, name: str) -> Policy:
    """Parse and compile a policy's TOML, adding the built-in rules that it does not override.

    Raises `UserError`, whose message calls the file `name`.
    """
    if len(source) > MAX_BYTES:
        raise UserError(f"{name} is longer than {MAX_BYTES:,} characters.")
    try:
        file = _File.model_validate(parse_toml(source, name))
    except ValidationError as error:
        raise _error_at(source, name, error.errors()[0]["loc"], first_problem(error)) from None
    if not (file.rules or file.review):
        raise UserError(f"{name} has no rules. Start each with a line such as [rules.hate].")
    known = {*Facts(Context()).variables(), "part"}
    for key, rule in file.rules.items():
        try:
            compile_rule(rule.when)
        except RuntimeError as error:
            cause = re.sub(
                r"^.*?<input>:\d+:\d+: | \(in container.*", "", str(error).split("\n")[0]
            )
            raise _error_at(source, name, (key, "when"), f"rule `{key}`: {cause}.") from None
        if unknown := set(PLACEHOLDER.findall(rule.message)) - known:
            cause = f"rule `{key}`: its message names {{{min(unknown)}}}, which is no fact."
            raise _error_at(source, name, (key, "message"), cause)
    rules = _at_thresholds(file.review) | file.rules
    built_in = _File.model_validate(read_toml(_HERE / "built_in.toml")).rules
    return Policy(rules | {k: rule for k, rule in built_in.items() if k not in rules}, source)


def try_out(policy: Policy, name: str, heads: Sequence[Head]) -> None:
    """Run the rules on a low-risk and a high-risk example, and raise `UserError` if one fails."""
    for level in (0, 1):
        risk = dict.fromkeys([*RISKS, *(head.name for head in heads if head.is_risk)], float(level))
        counts = dict.fromkeys(("group_size", "group_growth", "author_removals"), 3 + 9_999 * level)
        found = {"qr": [_CONTACTS], "lists": {"text": ["a"]}} if level else {}
        context = Context.model_validate({"meme_risk": risk, "text_risk": risk, **counts, **found})
        labels = {
            head.name: {"label": head.classes[-level], "scores": dict.fromkeys(head.classes, level)}
            for head in heads
            if not head.is_risk
        }
        variables = Facts(context, "some words", "more words", "7", "7", labels, ("a",)).variables()
        for key, outcome in policy.outcomes(variables).items():
            if outcome is not True and not _lacks_meta(policy.rules[key], str(outcome)):
                raise _error_at(
                    policy.source, name, (key, "when"), f"rule `{key}` fails: {outcome}."
                )


def _lacks_meta(rule: Rule, error: str) -> bool:
    """Tell whether a rule failed only because the example has no `meta`, which sites choose."""
    if not (missing := re.fullmatch('Key not found in map : "?(.*?)"?', error)):
        return False
    return missing[1] in meta_keys(rule.when) or bool(_COMPUTED_KEY.search(rule.when))


def _at_thresholds(thresholds: Frozen | None) -> dict[str, Rule]:
    """Expand a `[review]` table into the default rules at its thresholds."""
    if thresholds is None:
        return {}
    return _File.model_validate(tomllib.loads(default_source(dict(thresholds)))).rules


def _error_at(source: str, name: str, keys: Sequence[object], cause: str) -> UserError:
    """Build an error that names the line of the mistake.

    The TOML parser keeps no line numbers, so each key is searched for after the previous one.
    """
    at = 0
    for key in keys:
        pattern = rf"^[^#\n=]*?(?<![\w-]){re.escape(str(key))}(?![\w-])"
        if found := re.compile(pattern, re.MULTILINE | re.IGNORECASE).search(source, at):
            at = found.start()
    return UserError(f"{name}, line {source.count(chr(10), 0, at) + 1}: {cause}")
