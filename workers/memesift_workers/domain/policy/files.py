"""Read a policy file, naming the line and the cause of any mistake."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError, create_model

from memesift_core.errors import UserError, first_problem
from memesift_core.frozen import Frozen
from memesift_core.toml_file import parse_toml, read_text, read_toml
from memesift_workers.domain.policy.default import DEFAULT_THRESHOLDS, default_source
from memesift_workers.domain.policy.facts import Context, Facts
from memesift_workers.domain.policy.lines import error_at
from memesift_workers.domain.policy.mistakes import no_such
from memesift_workers.domain.policy.policy import PLACEHOLDER, Policy, Rule, compile_rule
from memesift_workers.domain.policy.wording import Wording

MAX_BYTES = 1_000_000

_HERE = Path(__file__).parent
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


class _File(Wording):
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
        cause = first_problem(error).replace(".[key]", "")
        raise error_at(source, name, error.errors()[0]["loc"], cause) from None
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
            raise error_at(
                source, name, ("rules", key, "when"), f"rule `{key}`: {cause}."
            ) from None
        if unknown := set(PLACEHOLDER.findall(rule.message)) - known:
            cause = f"rule `{key}`: its message names {{{min(unknown)}}}, which is no fact."
            raise error_at(source, name, ("rules", key, "message"), cause)
        if rule.category is not None and rule.category not in file.every_category:
            cause = f"rule `{key}`: {no_such('category', rule.category, file.every_category)}."
            raise error_at(source, name, ("rules", key, "category"), cause)
    rules = _at_thresholds(file.review) | file.rules
    built_in = _File.model_validate(read_toml(_HERE / "built_in.toml")).rules
    rules |= {key: rule for key, rule in built_in.items() if key not in rules}
    return Policy(rules, source, Wording(categories=file.categories, statements=file.statements))


def _at_thresholds(thresholds: Frozen | None) -> dict[str, Rule]:
    """Expand a `[review]` table into the default rules at its thresholds."""
    if thresholds is None:
        return {}
    return _File.model_validate(tomllib.loads(default_source(dict(thresholds)))).rules
