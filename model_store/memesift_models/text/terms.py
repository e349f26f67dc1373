"""Find any of many terms in a text, as whole words."""

from collections.abc import Iterable
from functools import lru_cache

import regex
from ahocorasick_rs import BytesAhoCorasick, Implementation

from memesift_models.text.folding import UNSPACED, fold

# A token is a word, a flag, a character of a script without spaces, or any other sign.
_TOKEN = regex.compile(
    rf"[[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED}]+|\p{{Regional_Indicator}}{{2}}|\S\p{{M}}*", regex.V1
)


@lru_cache(8)  # a post's text is matched once for each of its pictures
def spaced(text: str) -> str:
    """Fold a text, and put exactly one space at each boundary between its words and signs."""
    return " ".join(_TOKEN.findall(fold(text)))


class TermMatcher:
    """An Aho-Corasick automaton. Its terms and its texts must have been through `spaced`."""

    def __init__(self, terms: Iterable[str]) -> None:
        self._automaton = BytesAhoCorasick(
            map(_bounded, terms), implementation=Implementation.ContiguousNFA
        )

    def matches(self, text: str) -> bool:
        return bool(self._automaton.find_matches_as_indexes(_bounded(text)))


def _bounded(text: str) -> bytes:
    return f" {text} ".encode()
