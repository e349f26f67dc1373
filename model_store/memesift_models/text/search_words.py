"""Split a text into the words that search knows it by, and read a search's operators."""

from functools import lru_cache
from typing import NamedTuple

import regex
import snowballstemmer

from memesift_models.text.folding import visible
from memesift_models.text.terms import spaced

_LONGEST_WORD = 100
_SEARCHABLE = regex.compile(r"[\p{L}\p{N}\p{So}]")
_TERM = regex.compile(r'(?P<minus>-)?(?:"(?P<quoted>[^"]*)"?|(?P<bare>[^\s"]+))')
_QUOTES = str.maketrans(dict.fromkeys("“”„«»", '"'))


class Term(NamedTuple):
    """Words that must follow one another, or must not if the term is `excluded`."""

    words: list[str]
    quoted: bool
    excluded: bool


def words_of(text: str) -> list[str]:
    """Return a text's folded words and emoji.

    Punctuation parts words, also inside a link. In a script without spaces each character counts as
    a word, so that any run of them is a phrase.
    """
    return [each[:_LONGEST_WORD] for each in spaced(text).split() if _SEARCHABLE.match(each)]


@lru_cache(65_536)
def stem(word: str) -> str:
    """Return an English word without its ending. A stemmer has state, so each call has its own."""
    return snowballstemmer.stemmer("english").stemWord(word) if word.isascii() else word


def parse_search(search: str) -> list[list[Term]]:
    """Return the choices that `or` separates, each as the terms that must all hold."""
    choices: list[list[Term]] = [[]]
    found = list(_TERM.finditer(visible(search).translate(_QUOTES)))
    for nth, each in enumerate(found):
        if each[0].lower() == "or" and choices[-1] and nth < len(found) - 1:
            choices.append([])
        elif words := words_of(each["bare"] or each["quoted"]):
            choices[-1].append(Term(words, not each["bare"], bool(each["minus"])))
    return [terms for terms in choices if terms]
