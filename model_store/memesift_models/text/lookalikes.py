"""Spell each word in one alphabet, by Unicode's table of letters that look alike."""

from functools import cache

import regex

_ALPHABETS = ("Cyrillic", "Greek", "Armenian", "Cherokee", "Coptic", "Lisu")
_LETTERS = "".join(rf"\p{{{name}}}" for name in _ALPHABETS)
_OTHER = regex.compile(f"[{_LETTERS}]")
_LATIN = regex.compile(r"\p{Latin}")
_WORD = regex.compile(rf"[\p{{Latin}}{_LETTERS}]+")
_CYRILLIC_WORD = regex.compile(r"\p{Cyrillic}+")
_RUSSIAN_LETTER = regex.compile("[А-я]")


def in_one_alphabet(text: str) -> str:
    """Replace the letters that only stand in for those of a word's own alphabet.

    A word that has no Latin letter is respelled only in a text that is otherwise Latin.
    """
    if not _OTHER.search(text):
        return text
    if _LATIN.search(text) and not _OTHER.search(latin := text.translate(_to_latin())):
        return latin
    return _WORD.sub(lambda word: _respell(word[0]), text)


def _respell(word: str) -> str:
    if not (_LATIN.search(word) and _OTHER.search(word)):
        return word
    cyrillic, latin = word.translate(_to_cyrillic()), word.translate(_to_latin())
    if _OTHER.search(latin) and _CYRILLIC_WORD.fullmatch(cyrillic):
        return cyrillic
    # Some small letters, such as "т" and "к", pass for Latin only by their capitals.
    return latin.upper().translate(_to_latin())


@cache
def _to_latin() -> dict[int, str]:
    from confusable_homoglyphs.confusables import confusables_data

    table = {}
    for letter, alikes in confusables_data.items():
        if _OTHER.fullmatch(letter):
            for alike in (each["c"] for each in alikes):
                if len(alike) == 1 and alike.isascii() and alike.isalpha():
                    # Unicode files every upright stroke under "l", even a capital "I".
                    table[ord(letter)] = "I" if alike == "l" and not letter.islower() else alike
    return table


@cache
def _to_cyrillic() -> dict[int, str]:
    return {
        ord(latin): chr(code)
        for code, latin in _to_latin().items()
        if _RUSSIAN_LETTER.match(chr(code))
    }
