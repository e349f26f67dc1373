"""Check a draft before it is applied. A policy that is stored already is only parsed."""

import re
import tomllib
from collections.abc import Iterator, Sequence

from memesift_core.errors import UserError
from memesift_models.bundles.manifest import RISKS, Head
from memesift_workers.domain.policy.facts import Context, Facts
from memesift_workers.domain.policy.lines import error_at
from memesift_workers.domain.policy.mistakes import Vocabulary, mistakes
from memesift_workers.domain.policy.policy import Policy, Rule
from memesift_workers.domain.policy.syntax import tree_of

_CONTACTS = "https://example.com someone@example.com +1 415 555 2671"
_COMPUTED_KEY = re.compile(r"""\bmeta\s*\[\s*+[^"']""")


def check(policy: Policy, name: str, known: Vocabulary) -> None:
    """Raise `UserError` for a draft's first mistake. The message calls the file `name`."""
    for key, rule in _written(policy).items():
        if found := mistakes(rule.when, known):
            raise _rule_error(policy, name, key, f": {'; '.join(found)}.")
    for cause in _lost_categories(policy, known):
        raise UserError(f"{name}: {cause} Keep the category, or change the bank first.")
    _try_out(policy, name, known.heads)


def cautions(policy: Policy, known: Vocabulary) -> Iterator[str]:
    """Yield a sentence for each mistake, and for what is allowed but probably not meant.

    A live policy can have mistakes: it may be older than the check, or name a deleted bank.
    """
    yield from _lost_categories(policy, known)
    for name, rule in _written(policy).items():
        yield from (f"In rule `{name}`, {each}." for each in mistakes(rule.when, known))
        for key in _meta_keys(rule):
            if not _is_guarded(key, rule):
                guard = f"has(meta.{key})" if key.isidentifier() else f'"{key}" in meta'
                yield (
                    f"Rule `{name}` fails on a post whose `meta` has no `{key}`, which sends it "
                    f"to review. To pass over such posts, start the rule with `{guard} &&`."
                )


def rules_naming(policy: Policy, fact: str, name: str) -> list[str]:
    """Return the rules that use the fact `banks` or `lists`, and spell out this name."""
    trees = {key: list(tree_of(rule.when).walk()) for key, rule in policy.rules.items()}
    return [
        key
        for key, nodes in trees.items()
        if any(each.path == (fact,) for each in nodes)
        and any(each.kind == "constant" and each.value == name for each in nodes)
    ]


def _written(policy: Policy) -> dict[str, Rule]:
    """Return the rules that the file spells out. A `[review]` table may switch one off with 1."""
    return {name: policy.rules[name] for name in tomllib.loads(policy.source).get("rules", {})}


def _lost_categories(policy: Policy, known: Vocabulary) -> Iterator[str]:
    for bank, category in known.banks.items():
        if category and category not in policy.wording.every_category:
            yield f"The bank `{bank}` carries the category `{category}`, which this policy lacks."


def _try_out(policy: Policy, name: str, heads: Sequence[Head]) -> None:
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
                raise _rule_error(policy, name, key, f" fails: {outcome}.")


def _rule_error(policy: Policy, name: str, key: str, ending: str) -> UserError:
    keys = ("rules", key, "when")
    return error_at(policy.source, name, keys, f"rule `{key}`{ending}")


def _lacks_meta(rule: Rule, error: str) -> bool:
    """Tell whether a rule failed only because the example has no `meta`, which sites choose."""
    if not (missing := re.fullmatch('Key not found in map : "?(.*?)"?', error)):
        return False
    return missing[1] in _meta_keys(rule) or bool(_COMPUTED_KEY.search(rule.when))


def _meta_keys(rule: Rule) -> list[str]:
    fields = (each for each in tree_of(rule.when).walk() if each.kind == "field")
    return list(dict.fromkeys(each.value for each in fields if each.path[:-1] == ("meta",)))


def _is_guarded(key: str, rule: Rule) -> bool:
    return any(
        (each.kind, each.path) == ("has", ("meta", key))
        or (each.value == "@in" and [part.value for part in each.parts] == [key, "meta"])
        for each in tree_of(rule.when).walk()
    )
