"""Find the mistakes in a condition that compiles, wherever in it they stand.

Running a rule on examples would miss them, because `&&` and `||` pass over what follows, and
because a comparison that is never true raises no error.
"""

import math
import operator
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice, product
from typing import Any, NamedTuple

from memesift_models.bundles.manifest import RISKS, Head
from memesift_workers.domain.policy.policy import regex_error
from memesift_workers.domain.policy.syntax import Node, tree_of
from memesift_workers.domain.policy.wording import is_language

_Path = tuple[str, ...]


class _Loop(NamedTuple):
    """What a loop's variable stands for: each member of a fact, or each of some constants."""

    path: _Path
    constants: Sequence[Any]


_Loops = Mapping[str, _Loop]

_COMPARISONS = {
    "_<_": operator.lt,
    "_<=_": operator.le,
    "_>_": operator.gt,
    "_>=_": operator.ge,
    "_==_": operator.eq,
    "_!=_": operator.ne,
}
_RISK_FACTS = ("risk", "meme_risk", "text_risk", "risks")
_COUNTS = {("group", "size"): math.inf, ("group", "growth"): math.inf, ("author_removals",): 1_000}
# This ends the path of a loop's variable, which stands for each member of what it runs over.
_MEMBER = "*"
_MOST_LISTED, _MOST_JOINED = 12, 1_000


@dataclass(frozen=True)
class Vocabulary:
    """What exists for a rule to name. `banks` gives each bank's category, if it has one."""

    heads: Sequence[Head]
    banks: Mapping[str, str | None]
    lists: Collection[str]

    @property
    def labels(self) -> dict[str, Sequence[str]]:
        return {head.name: head.classes for head in self.heads if not head.is_risk}

    def members(self, path: _Path) -> tuple[str, Collection[str]] | None:
        """Return what the keys or the items of a fact are called, and all that it can have."""
        match path:
            case ("banks",):
                return "bank", self.banks
            case ("lists",):
                return "word list", self.lists
            case ("risks",):
                return "risk", {*RISKS, *(head.name for head in self.heads if head.is_risk)}
            case ("labels",) | ("scores",):
                return "label", self.labels
            case ("scores", label) if label in self.labels:
                return f"class of `{label}` called", self.labels[label]
        return None

    def values(self, path: _Path) -> tuple[str, Collection[str]] | None:
        """Return the same for the values of a fact that is a string."""
        if path[-1:] == (_MEMBER,):
            return self.members(path[:-1])
        is_label = len(path) == 2 and path[0] == "labels"
        return self.members(("scores", path[1])) if is_label else None


def mistakes(condition: str, known: Vocabulary) -> list[str]:
    """Return a clause for each mistake, such as "there is no bank `x`"."""
    return list(dict.fromkeys(_search(tree_of(condition), known, {})))


def _search(node: Node, known: Vocabulary, loops: _Loops) -> Iterator[str]:
    if node.kind in ("field", "has"):
        path = _path(node.parts[0], loops)
        yield from _unknown(node.value, known.members(path))
        if _bounds(path) or known.values(path):
            yield f"`{'.'.join(path)}` has no field `{node.value}`"
    elif node.kind == "call" and len(node.parts) == 2:
        yield from _in_call(node, known, loops)
    inner = loops
    if node.kind == "loop":
        over = node.parts[0]
        inner = {**loops, node.value: _Loop((*_path(over, loops), _MEMBER), _items(over, loops))}
    for nth, part in enumerate(node.parts):
        yield from _search(part, known, inner if nth else loops)


def _in_call(call: Node, known: Vocabulary, loops: _Loops) -> Iterator[str]:
    left, right = call.parts
    if call.value == "matches":
        for pattern in _constants(right, loops):
            if cause := regex_error(pattern):
                yield f"{pattern!r} is no valid regular expression ({cause})"
    elif call.value == "@in":
        for value in _constants(left, loops):
            yield from _unknown(value, known.members(_path(right, loops)))
        for value in _items(right, loops):
            yield from _in_comparison(_path(left, loops), "_==_", value, known)
    elif call.value in _COMPARISONS:
        mirrored = call.value.translate(str.maketrans("<>", "><"))
        for fact, sign, other in ((left, call.value, right), (right, mirrored, left)):
            for value in _constants(other, loops):
                yield from _in_comparison(_path(fact, loops), sign, value, known)
            for value in _items(other, loops):
                yield from _unknown(value, known.members(_path(fact, loops)))


def _in_comparison(path: _Path, sign: str, value: Any, known: Vocabulary) -> Iterator[str]:
    if bounds := _bounds(path):
        (most, advice), name, compare = bounds, ".".join(path), _COMPARISONS[sign]
        if type(value) not in (int, float):
            yield f"`{name}` is a number, and is compared with {value!r}"
        elif not 0 <= value <= most or (sign, value) in (("_>_", most), ("_<_", 0)):
            how_often = "always" if compare(0, value) else "never"
            yield f"`{name} {sign.strip('_')} {value}` is {how_often} true, as {advice}"
    elif path[:1] in (("scores",), ("risks",)) and known.members(path):
        yield f"`{'.'.join(path)}` is a map of scores, so name one of its keys"
    elif sign in ("_==_", "_!=_") and value != "":  # a post may lack a label or a language
        yield from _unknown(value, known.values(path))
        if path == ("language",) and not is_language(str(value)):
            yield f"`{value}` is no language: write an ISO 639-1 code, such as `en` or `de`"


def _bounds(path: _Path) -> tuple[float, str] | None:
    """Return the highest value of a fact that is a number, and words for its range."""
    if (len(path) == 2 and path[0] in _RISK_FACTS) or (len(path) == 3 and path[0] == "scores"):
        return None if path[-1] == _MEMBER else (1, "a score lies between 0 and 1")
    if most := _COUNTS.get(path):
        return most, "a count starts at 0" if math.isinf(most) else f"it runs from 0 to {most:,}"
    return None


def _path(node: Node, loops: _Loops) -> _Path:
    """Return the fact that an expression gives. For the highest of some scores, that is one."""
    if node.kind == "call" and node.value in ("math.@max", "math.@min"):
        given = node.parts[0].parts if node.parts[0].kind == "list" else node.parts
        paths = [_path(each, loops) for each in given]
        return paths[0] if paths and len(set(map(_bounds, paths))) == 1 else ()
    if node.kind == "call" and node.value == "_[_]":
        path = _path(node.parts[0], loops)
        return (*path, _MEMBER) if path in (("banks",), ("lists",)) else ()
    path = () if node.kind == "has" else node.path
    return (*loops[path[0]].path, *path[1:]) if path and path[0] in loops else path


def _constants(node: Node, loops: _Loops) -> Sequence[Any]:
    """Return the values that an expression takes, if the condition spells them out."""
    if node.kind == "name" and node.value in loops:
        return loops[node.value].constants
    if node.kind == "call" and node.value == "_+_":
        sides = (_constants(part, loops) for part in node.parts)
        pairs = islice(product(*sides), _MOST_JOINED)
        return [a + b for a, b in pairs if isinstance(a, str) and isinstance(b, str)]
    return [node.value] if node.kind == "constant" else []


def _items(node: Node, loops: _Loops) -> list[Any]:
    return (
        [e for part in node.parts for e in _constants(part, loops)] if node.kind == "list" else []
    )


def _unknown(value: Any, choices: tuple[str, Collection[str]] | None) -> Iterator[str]:
    if choices and value not in choices[1]:
        yield no_such(choices[0], str(value), choices[1])


def no_such(kind: str, name: str, known: Collection[str]) -> str:
    """Say that a name is unknown, with the known one that is closest or else a few of them."""
    close = get_close_matches(name, known, 1)
    listed = ", ".join(f"`{each}`" for each in sorted(known)[:_MOST_LISTED])
    advice = f" (the closest is `{close[0]}`)" if close else f" (there are {listed})" * bool(known)
    return f"there is no {kind} `{name}`{advice}"
