"""Give the syntax tree of a rule's condition, as CEL itself has parsed it.

The CEL library shows its tree only as a serialized `cel.expr.CheckedExpr`, and ships no classes for
that. The field numbers here are those of CEL's specification.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from memesift_workers.domain.policy.policy import compile_rule


@dataclass(frozen=True)
class Node:
    """One expression. A call's `parts` are its target, if it has one, and then its arguments.

    `value` is a constant's value, or the name of the fact, the field, the function or a loop's
    variable. A loop's first part is what it runs over. Both `a.b` and `a["b"]` are a field.
    """

    kind: Literal["constant", "name", "field", "has", "call", "list", "map", "loop"]
    value: Any = None
    parts: tuple["Node", ...] = ()

    @property
    def path(self) -> tuple[str, ...]:
        """Return the names in an expression such as `scores.emotion.joy`, or else nothing."""
        if self.kind == "name":
            return tuple(self.value.split("."))
        start = self.parts[0].path if self.kind in ("field", "has") else ()
        return (*start, self.value) if start else ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()


@lru_cache(1_024)
def tree_of(condition: str) -> Node:
    """Parse a condition that compiles."""
    [checked] = _fields(compile_rule(condition).serialize())[2]
    return _node(_fields(checked)[4][0])


def _node(message: bytes) -> Node:
    number, [content] = next(each for each in _fields(message).items() if each[0] > 2)
    fields = _fields(content)

    def parts(*numbers: int) -> tuple[Node, ...]:
        return tuple(_node(each) for n in numbers for each in fields[n])

    def text(n: int) -> str:
        return b"".join(fields[n]).decode()

    match number:
        case 3:
            return Node("constant", _constant(fields))
        case 4:
            return Node("name", text(1))
        case 5:
            return Node("has" if fields[3] else "field", text(2), parts(1))
        case 6:
            given = parts(1, 3)
            if text(2) == "_[_]" and given[1].kind == "constant" and type(given[1].value) is str:
                return Node("field", given[1].value, given[:1])
            return Node("call", text(2), given)
        case 7:
            return Node("list", None, parts(1))
        case 8:
            entries = map(_fields, fields[2])
            return Node("map", None, tuple(_node(e) for each in entries for e in each[3] + each[4]))
    return Node("loop", text(1), parts(2, 4, 5, 6, 7))


def _constant(fields: dict[int, list[Any]]) -> Any:
    [(number, [raw])] = fields.items()
    match number:
        case 2:
            return bool(raw)
        case 3 | 4 | 5:
            return np.uint64(raw).view({3: "i8", 4: "u8", 5: "f8"}[number]).item()
        case 6:
            return raw.decode()
    return None


def _fields(message: bytes) -> dict[int, list[Any]]:
    fields = defaultdict(list)
    for field in UnknownFieldSet(Empty.FromString(message)):
        fields[field.field_number].append(field.data)
    return fields
