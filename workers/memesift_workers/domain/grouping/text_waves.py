"""Tell which posts of text alone are the same, so that one decision settles them all."""

import hashlib
import math
import unicodedata

from memesift_models.text.contacts import emails, links, phones
from memesift_models.text.folding import fold
from memesift_models.text.spelling import english

# A word says as much as it is rare, as -log10 of its share of English: "the" 1.3, "agree" 4.
# A word of another language counts as the most, so five of them are needed, or eight common ones.
_MOST_FOR_A_WORD = 5
_NEEDED = 22
# In a script without spaces, about so many characters make a word.
_WIDE_WORD = 2


def wave_key(text: str) -> bytes | None:
    """Return what the posts of one wave share, or None for a few common words.

    Many people write "thank you so much" by themselves, and a decision on one says nothing of the
    others. Case, spacing, disguised letters and the punctuation around words make no difference.
    """
    words = list(filter(None, map(_without_punctuation, fold(text).split())))
    targets = sorted({each.casefold() for each in links(text)})
    if not (_says_enough(set(words)) or targets or emails(text) or phones(text)):
        return None
    # Folding drops markup, and with it a link's target.
    return hashlib.sha256(repr((words, targets)).encode()).digest()


def _without_punctuation(word: str) -> str:
    return word.strip("".join(char for char in set(word) if unicodedata.category(char)[0] == "P"))


def _says_enough(words: set[str]) -> bool:
    return sum(map(_information, words)) >= _NEEDED


def _information(word: str) -> float:
    if share := english().get(word):
        return min(_MOST_FOR_A_WORD, -math.log10(share))
    wide = sum(char.isalpha() and unicodedata.east_asian_width(char) == "W" for char in set(word))
    return _MOST_FOR_A_WORD * max(1, wide / _WIDE_WORD)
