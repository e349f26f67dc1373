"""Compare two captions, tolerating OCR's misreadings but not a change of word."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel, Levenshtein

from memesift_models.text.captions import letters
from memesift_models.text.spelling import is_word, mend
from memesift_workers.domain.grouping.margins import HANDLE, NEGATION, Line

_LOOKALIKES = str.maketrans("l1|05", "iiios")
_SAME_LINE = 80
_ALIKE = 60
_LONGEST_COMPARED = 400


class Relation(Enum):
    """How a new caption's words differ from an old caption's."""

    SAME = auto()
    ADDS_WORDS = auto()
    DROPS_WORDS = auto()
    OTHER = auto()


class _Word(NamedTuple):
    """A word's letters, whether a crop may have cut its line, and whether it is a handle."""

    letters: str
    cut: bool
    is_handle: bool


def relation(new: Sequence[Line], old: Sequence[Line]) -> Relation:
    """Tell how the caption `new` differs from `old`, ignoring watermarks and interface text."""
    ours, theirs = _words(new, old), _words(old, new)
    adds = drops = False
    for mine, other in _differences(ours, theirs):
        if not _is_misreading(mine, other):
            adds, drops = adds or bool(mine), drops or bool(other)
    if adds and drops:
        # Words added right next to the caption can make OCR misread the neighbouring word.
        whole, part = sorted(map(_joined, (ours, theirs)), key=len, reverse=True)
        if len(whole) - len(part) < 8 or Indel.distance(whole, part) > len(whole) - len(part) + 2:
            return Relation.OTHER
        adds = whole == _joined(ours)
    return Relation.ADDS_WORDS if adds else Relation.DROPS_WORDS if drops else Relation.SAME


def are_alike(one: Sequence[Line], other: Sequence[Line]) -> bool:
    """Tell whether two captions are close enough to be poor readings of the same meme."""
    ours, theirs = core_letters(one), core_letters(other)
    return fuzz.ratio(ours, theirs) >= _ALIKE


def core_letters(lines: Sequence[Line]) -> str:
    """Return a caption's letters without margins or handles, and with lookalikes merged."""
    core = " ".join(HANDLE.sub("", line.text) for line in lines if not line.marginal)
    return letters(core).translate(_LOOKALIKES)


def _words(lines: Sequence[Line], others: Sequence[Line]) -> list[_Word]:
    """Split `lines` into the words to compare with `others`.

    A marginal line is left out, unless `others` has the same line as part of its caption.
    """
    core = [letters(line.text) for line in others if not line.marginal][:_LONGEST_COMPARED]
    words = []
    for line in lines:
        line_letters = letters(line.text)
        if line.marginal and not any(fuzz.ratio(line_letters, each) >= _SAME_LINE for each in core):
            continue
        for index, part in enumerate(
            re.split(f"({HANDLE.pattern})", line.text, flags=re.IGNORECASE)
        ):
            pieces = [part] if index % 2 else re.split(r"[\s.,!?:;/-]+", mend(part))
            words += [_Word(w, line.cut, index % 2 == 1) for w in map(letters, pieces) if w]
    return words


def _differences(ours: list[_Word], theirs: list[_Word]) -> list[tuple[list[_Word], list[_Word]]]:
    """Return the pairs of word runs in which the two captions differ.

    A run ends wherever both captions agree on the letters and both have a word boundary.
    """
    mine, other = _ends(ours), _ends(theirs)
    agreed = [(0, 0)]
    for block in Levenshtein.opcodes(_joined(ours), _joined(theirs)).as_matching_blocks():
        for step in range(block.size + 1):
            here = mine.get(block.a + step), other.get(block.b + step)
            if here[0] is not None and here[1] is not None:
                agreed.append((here[0], here[1]))
    runs = pairwise(agreed)
    pairs = [(ours[a:b], theirs[c:d]) for (a, c), (b, d) in runs]
    return [(one, other) for one, other in pairs if _joined(one) != _joined(other)]


def _is_misreading(one: list[_Word], other: list[_Word]) -> bool:
    """Tell whether OCR error, rather than a change of wording, explains two differing runs."""
    if not (any(word.is_handle for word in one) and any(word.is_handle for word in other)):
        one, other = ([word for word in side if not word.is_handle] for side in (one, other))
    short, long = sorted(map(_joined, (one, other)), key=len)
    both = [*one, *other]
    if short == long:
        return True
    if _count(NEGATION, one) != _count(NEGATION, other) and all(map(_is_real, both)):
        return False
    if not short:  # a speck read as a letter, or a lone letter missed
        return len(long) == 1 and (not long.isdigit()) and long.isascii()
    if all(word.letters.isdigit() for word in both) or not long.isascii():
        return False
    distance, cut = Levenshtein.distance(short, long), any(word.cut for word in both)
    cut_short = any(word.cut for word in min(one, other, key=lambda side: len(_joined(side))))
    if cut_short and distance == 1 and (long.startswith(short) or long.endswith(short)):
        return True
    if all(map(_is_real, both)):
        return False
    return distance <= max(1, min(len(long) // (3 if cut else 4), 4 if cut else 2))


def _is_real(word: _Word) -> bool:
    return word.letters.isdigit() or is_word(word.letters)


def _count(pattern: re.Pattern[str], words: list[_Word]) -> int:
    return sum(bool(pattern.fullmatch(word.letters)) for word in words)


def _joined(words: Sequence[_Word]) -> str:
    """Join the words' letters and merge lookalike characters, except in multi-digit numbers."""
    plain = (w.letters if w.letters.isdigit() and len(w.letters) > 1 else None for w in words)
    return "".join(p or w.letters.translate(_LOOKALIKES) for p, w in zip(plain, words, strict=True))


def _ends(words: Sequence[_Word]) -> dict[int, int]:
    """Map each offset in the joined letters at which a word ends to the number of words so far."""
    ends, at = {0: 0}, 0
    for count, word in enumerate(words, start=1):
        ends[at := at + len(word.letters)] = count
    return ends
