"""Spell texts and searches as Postgres's `tsvector` and `tsquery`.

Postgres's own parser is not used, because it drops common words, keeps a link in one piece and
depends on the server's locale. A word as it was written has the weight A, and its stem has none.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from memesift_models.text.recent import for_recent_texts
from memesift_models.text.search_words import Term, parse_search, stem, words_of

# Postgres keeps no later position and no more for one word, and refuses a vector of over 1 MB.
_LAST_POSITION, _MOST_POSITIONS, _MOST_BYTES = 16_383, 255, 900_000
# The index knows no positions, so a phrase of these words would be checked against a large share
# of all texts. Each pair of them is therefore a lexeme too.
_COMMON_WORDS = """
    a about all an and are as at be but by can do don for from get have he how i if in is it just
    like m me my no not of on one out s so t that the they this to up was we what when who with you
    your"""
_COMMON = frozenset(_COMMON_WORDS.split())


@for_recent_texts
def as_tsvector(text: str) -> str:
    positions: dict[str, list[str]] = defaultdict(list)
    words = words_of(text)
    for pair in _common_pairs(words):
        positions[pair] = ["1"]
    for nth, word in enumerate(words, 1):
        position = min(nth, _LAST_POSITION)
        positions[word].append(f"{position}A")
        if (root := stem(word)) != word:
            positions[root].append(str(position))
    lexemes, size = [], 0
    for word, found in positions.items():
        kept = found[:_MOST_POSITIONS]
        if (size := size + len(word.encode()) + 2 * len(kept) + 8) > _MOST_BYTES:
            break
        lexemes.append(f"'{word}':{','.join(kept)}")
    return " ".join(lexemes)


def as_tsquery(search: str) -> str:
    """Return the query for a search with its operators. It is empty if the search has no word."""
    return " | ".join(" & ".join(map(_term, terms)) for terms in parse_search(search))


def as_name_query(name: str, prefix: bool) -> str:
    """Return the query for a name's words in order. With `prefix`, the last may be unfinished."""
    phrase = " <-> ".join(f"'{word}':A" for word in words_of(name))
    return f"{phrase}*" if phrase and prefix else phrase


def _term(term: Term) -> str:
    phrase = " <-> ".join(f"'{word}':A" if term.quoted else _any_form(word) for word in term.words)
    pairs = "".join(f" & '{pair}'" for pair in _common_pairs(term.words) if term.quoted)
    return f"{'!' * term.excluded}({phrase}{pairs})"


def _common_pairs(words: Sequence[str]) -> Iterator[str]:
    return (" ".join(pair) for pair in pairwise(words) if _COMMON.issuperset(pair))


def _any_form(word: str) -> str:
    """Match the word itself too, in case a text was indexed by another version of the stemmer."""
    return f"'{word}'" if stem(word) == word else f"('{word}' | '{stem(word)}')"
