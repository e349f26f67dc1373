"""Point out what is allowed in a policy, but probably not meant."""

import re
from collections.abc import Collection, Iterator

from memesift_workers.domain.policy.policy import Policy

_LIST_NAME = re.compile(
    r"""["']([^"']*)["']\s*in\s+lists\b"""
    r"""|\blists\.\w+\(\s*(\w+)\s*,\s*\2\s*(?:==\s*["']([^"']*)["']|in\s*\[([^\]]*)\])"""
)
_QUOTED = re.compile(r"""["']([^"']*)["']""")
_META_KEY = re.compile(r"""\bmeta\s*(?:\.\s*(\w++)(?!\s*\()|\[\s*["']([^"']*)["']\s*\])""")


def cautions(policy: Policy, lists: Collection[str]) -> Iterator[str]:
    """Yield a sentence for each name that is none of `lists`, and each unguarded key of `meta`."""
    for name, rule in policy.rules.items():
        for unknown in sorted(_list_names(rule.when) - set(lists)):
            yield f"Rule `{name}` asks about the word list `{unknown}`, which does not exist."
        for key in meta_keys(rule.when):
            if not _is_guarded(key, rule.when):
                guard = f"has(meta.{key})" if key.isidentifier() else f'"{key}" in meta'
                yield (
                    f"Rule `{name}` fails on a post whose `meta` has no `{key}`, which sends it "
                    f"to review. To pass over such posts, start the rule with `{guard} &&`."
                )


def meta_keys(condition: str) -> list[str]:
    """Return the keys of `meta` that a rule's condition spells out."""
    return list(dict.fromkeys(map("".join, _META_KEY.findall(condition))))


def _list_names(condition: str) -> set[str]:
    found = _LIST_NAME.findall(condition)
    return {name for a, _, b, many in found for name in (a, b, *_QUOTED.findall(many)) if name}


def _is_guarded(key: str, condition: str) -> bool:
    key = re.escape(key)
    return bool(re.search(rf"""has\(\s*meta\.{key}\s*\)|["']{key}["']\s*in\s+meta\b""", condition))
