"""Notice text that an English model cannot judge."""

import math
import re
import unicodedata
import zlib
from functools import cache
from pathlib import Path

import numpy as np

from memesift_core.cache import cached
from memesift_models.text.captions import letters
from memesift_models.text.recent import for_recent_texts
from memesift_models.text.spelling import english, is_word

# The languages in the Latin script whose word counts wordfreq has.
_LANGUAGES = "ca cs da de es fi fil fr hu id is it lt lv ms nb nl pl pt ro sh sk sl sv tr vi"
_WORDS_EACH = 25_000
_WORD = re.compile(r"(?<![\w@#/.])[^\W\d_]{2,}(?![\w/(=]|\.\w)")
# OCR reads icons and rows of emoji as Chinese characters that stand alone or repeat.
_ICONS = re.compile(r"([一-鿿])\1{2,}|(?<![ぁ-鿿])[一-鿿](?![ぁ-鿿])")
_STROKED = str.maketrans("łøıđ", "loid")
_UNSEEN = 1e-7
# These are log odds, in nats. One word is never enough, as it may be a name.
_MOST_FOR_A_WORD = 6.5
_LOG_ODDS_NEEDED = 11
_CLOSE_CALL = 0.7
_STRANGE_WORDS, _STRANGE_SHARE = 5, 0.7


@for_recent_texts
def has_other_script(text: str) -> bool:
    """Tell whether a text has more non-Latin letters than an emoticon or a formula would."""
    if text.isascii():
        return False
    bare = letters(_ICONS.sub("", text))
    other = sum(char.isalpha() and "LATIN" not in unicodedata.name(char, "") for char in bare)
    return other >= 3 or other >= max(2, 0.3 * len(bare))


@for_recent_texts
def has_other_language(text: str) -> bool:
    """Tell whether a run of the words is far likelier in another language, or belongs to none."""
    words = _WORD.findall(_unaccented(text))
    shares = [english().get(word, 0) for word in words]
    if sum(share < 1e-4 for share in shares) < 2:
        return False
    hashes, logs = _table()
    wanted = np.array([zlib.crc32(word.encode()) for word in words], np.uint32)
    positions = np.searchsorted(hashes, wanted).clip(max=len(hashes) - 1)
    theirs = np.where((hashes[positions] == wanted)[:, None], logs[positions], math.log(_UNSEEN))
    gains = (theirs - np.log(np.maximum(shares, _UNSEEN))[:, None]).clip(max=_MOST_FOR_A_WORD)
    gains[[len(word) < 3 for word in words]] /= 3  # OCR's fragments are some language's words
    _, firsts = np.unique(wanted, return_index=True)
    totals = np.cumsum(gains[np.sort(firsts)] - _CLOSE_CALL, 0)
    needed = _LOG_ODDS_NEEDED + 2 * math.log(max(1, len(words) / 12))  # a long text has more flukes
    if (totals - np.minimum.accumulate(totals.clip(max=0))).max() > needed:
        return True
    latin = {word for word in words if word.isascii() and 2 < len(word) < 12}
    strange = sum(not is_word(word) for word in latin)
    return strange >= max(_STRANGE_WORDS, _STRANGE_SHARE * len(latin))


def _unaccented(text: str) -> str:
    """Lower the case and drop accents, which OCR and capital letters lose anyway."""
    if text.isascii():
        return text.lower()
    parts = unicodedata.normalize("NFKD", text.casefold().translate(_STROKED))
    return "".join(char for char in parts if not unicodedata.combining(char))


@cache
def _table() -> tuple[np.ndarray, np.ndarray]:
    """Load the words' sorted hashes, and the log of each word's frequency in each language."""
    folder = cached(f"languages/{_WORDS_EACH}", _build)
    return np.load(folder / "hashes.npy"), np.load(folder / "logs.npy", mmap_mode="r")


def _build(folder: Path) -> None:
    import wordfreq

    languages = _LANGUAGES.split()
    entries = []
    for column, language in enumerate(languages):
        bands = wordfreq.read_cBpack(wordfreq.available_languages("small")[language])
        words = [(word, band) for band, band_words in enumerate(bands) for word in band_words][
            :_WORDS_EACH
        ]
        entries += [(zlib.crc32(_unaccented(word).encode()), column, band) for word, band in words]
    keys, columns, bands = np.array(entries).T
    hashes, rows = np.unique(keys, return_inverse=True)
    logs = np.full((len(hashes), len(languages)), math.log(_UNSEEN), np.float16)
    np.maximum.at(logs, (rows, columns), (-bands / 100 * math.log(10)).astype(np.float16))
    np.save(folder / "hashes.npy", hashes.astype(np.uint32))
    np.save(folder / "logs.npy", logs)
