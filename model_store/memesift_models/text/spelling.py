"""Correct misread or disguised words, by how common each possible reading is in English."""

import math
import re
import string
from collections.abc import Iterator
from functools import cache, lru_cache

from memesift_models.bundles.manifest import Encoders

_TOKEN = re.compile(r"[a-z0-9](?:[a-z0-9@$*!']*[a-z0-9$*])?")
_SPACED = re.compile(r"(?<![\w'])(?:[a-z][ .\-_]){2,}[a-z](?![\w'])")
_LOOKALIKES = [str.maketrans("013457@$!", f"o{one}eastasi") for one in "il"]
_MISREAD = {"l": "i", "i": "l", "0": "o", "d": "o", "v": "y", "q": "o", "*": string.ascii_lowercase}
_COMMON = 1e-6
_UNSEEN = 3e-9
# A rare word is left alone unless its mended form is this much more common.
_ODDS = 300
_LONGEST = 40


@cache
def english() -> dict[str, float]:
    """Return each word's share of running English text."""
    import wordfreq

    return wordfreq.get_frequency_dict("en")


def is_word(word: str) -> bool:
    """Tell whether a lower-case word is common in English. It may lack the apostrophe of "n't"."""
    return english().get(word, 0) >= _COMMON or english().get(f"{word[:-1]}'t", 0) >= _COMMON


def for_encoder(text: str, encoders: Encoders) -> str:
    """Correct a text's spelling if the encoder was trained on corrected text."""
    return mend(text) if encoders.mends_spelling else text


def mend(text: str) -> str:
    """Lower a text's case, join spaced letters, and correct misspelled or run-together words."""
    text = _SPACED.sub(lambda found: found[0][::2], text.lower().replace("’", "'"))
    return _TOKEN.sub(lambda found: _mend_word(found[0]), text)


@lru_cache(100_000)
def _mend_word(word: str) -> str:
    shares = english()
    frequency = shares.get(word, _UNSEEN)
    if frequency >= _COMMON or not 3 <= len(word) <= _LONGEST or sum(map(str.isalpha, word)) < 2:
        return word
    readings = [(shares.get(each, 0), each) for each in _near(word)]
    readings += [(100 * shares.get(each, 0), each) for each in map(word.translate, _LOOKALIKES)]
    share, best = max(each for each in readings if each[1] != word)
    if share >= _ODDS * frequency:
        return best
    return _split(word) if word not in shares else word


def _near(word: str) -> Iterator[str]:
    """Yield the spellings that are one swapped, misread or missing letter away from a word."""
    for at, letter in enumerate(word):
        head, tail = word[:at], word[at + 1 :]
        yield head + tail[:1] + letter + tail[1:]
        yield from (head + other + tail for other in _MISREAD.get(letter, ""))
        if at:
            yield from (head + missing + letter + tail for missing in string.ascii_lowercase)


def _split(word: str) -> str:
    """Split a word into the likeliest run of common words that spells it, if there is one."""
    shares = english()
    best: dict[int, tuple[float, list[str]]] = {0: (0, [])}
    for end in range(1, len(word) + 1):
        options = [
            (cost - math.log(shares[part]), [*parts, part])
            for start, (cost, parts) in best.items()
            if shares.get(part := word[start:end], 0) >= _least_share(part)
        ]
        if options:
            best[end] = min(options)
    return " ".join(best[len(word)][1]) if len(word) in best else word


def _least_share(part: str) -> float:
    """Return how common a part must be to count. Nearly every short string is some rare word."""
    return {1: 5e-3, 2: 3e-4, 3: 2e-5}.get(len(part), _COMMON)
