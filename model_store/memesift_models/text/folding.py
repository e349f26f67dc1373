"""Fold text, so that two spellings which a reader takes for the same words are equal."""

import unicodedata
from functools import lru_cache

import regex
from anyascii import anyascii

from memesift_models.text.lookalikes import in_one_alphabet
from memesift_models.text.markup import without_html, without_markdown

# This matches a character of a script that puts no spaces between its words.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\x00-\x08\x0e-\x1b\x7f]+")
# Normalising a run of marks takes quadratic time, and no language has a run this long.
_PILED_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{8})[\p{M}\uff9e\uff9f]+")
# These are the marks that belong to no script, Hebrew's points and Arabic's stretching stroke.
# Hindi's vowel signs stay, as do marks that normalising has joined to a letter, as in "й" and "が".
_OPTIONAL_MARKS = regex.compile(r"[\p{Inherited}\u0640[\p{Hebrew}&&\p{M}]]+", regex.V1)
_DECORATED = regex.compile(
    r"[[\p{Latin}\p{Greek}\U0001f150-\U0001f169\U0001f170-\U0001f189]--\p{ASCII}]", regex.V1
)
# Normalising would join "™" to its word as "TM". U+2800 is the blank of Braille.
_SIGNS = str.maketrans({"™": " ™", "℠": " ℠", "\u2800": " ", "’": "'", "‘": "'"})


def fold(text: str) -> str:
    """Remove the differences of case, accents, lettering, markup and spacing from a text.

    Punctuation and emoji stay, and words in other scripts are not transliterated.
    """
    text = visible(without_html(text))
    if not text.isascii():
        text = in_one_alphabet(_OPTIONAL_MARKS.sub("", text))
        text = _DECORATED.sub(lambda letter: _plain(letter[0]), text).casefold()
    return " ".join(without_markdown(text).lower().split())


def visible(text: str) -> str:
    """Drop invisible characters, and write full-width and mathematical ones in their usual form."""
    if text.isascii() and text.isprintable():
        return text
    text = _PILED_MARKS.sub(r"\1", _INVISIBLE.sub("", text))
    return unicodedata.normalize("NFKC", text.translate(_SIGNS))


@lru_cache(4096)
def _plain(letter: str) -> str:
    """Return a Latin or Greek letter without its accent, its stroke or the shape around it."""
    name = unicodedata.name(letter, "")
    if name.startswith("NEGATIVE"):
        return name[-1]
    if name.startswith("GREEK"):
        return unicodedata.normalize("NFD", letter)[0]
    return anyascii(letter) or letter
