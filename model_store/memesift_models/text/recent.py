"""Remember what pure functions made of recent texts."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

Result = TypeVar("Result")

_SHORT = 1_000


def for_recent_texts(function: Callable[[str], Result]) -> Callable[[str], Result]:
    """Cache a function's results, within a few megabytes. They must be immutable.

    A wave repeats its words, and the rules see one post's text several times over.
    """
    of_short, of_long = lru_cache(2_048)(function), lru_cache(16)(function)

    @wraps(function)
    def cached(text: str) -> Result:
        return (of_short if len(text) <= _SHORT else of_long)(text)

    return cached
