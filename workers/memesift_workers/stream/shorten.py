"""Shorten a verdict or a dead letter's notice that is too large for its topic."""

import json
from collections.abc import Iterator
from typing import Any

# A platform can act on these alone, and fetch the whole verdict by its id.
_ESSENTIAL = ("schema", "id", "revision", "decided_at", "source", "status", "action", "flagged")
_LARGE_BYTES = 256


def shorter_forms(value: str) -> Iterator[str]:
    """Yield the value without its largest field, then without its two largest, and so on.

    Each form lists the fields that it lacks in `omitted`. The last has only the essential ones.
    """
    fields: dict[str, Any] = json.loads(value)
    sizes = {name: len(json.dumps(each)) for name, each in fields.items() if name not in _ESSENTIAL}
    largest_first = sorted(sizes, key=sizes.__getitem__, reverse=True)
    large = sum(size > _LARGE_BYTES for size in sizes.values())
    for count in sorted({*range(1, large + 1), len(sizes)}):
        omitted = largest_first[:count]
        kept = {name: each for name, each in fields.items() if name not in omitted}
        yield json.dumps(kept | {"omitted": omitted}, ensure_ascii=False, separators=(",", ":"))
