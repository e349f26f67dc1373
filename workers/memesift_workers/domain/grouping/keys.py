"""Compute the lookup keys by which a meme finds its copy group without a scan.

A key is the hash of an n-gram of a caption's letters. A group is indexed under its few lowest
hashes, and a new meme looks up many of its lowest. One shared n-gram is therefore enough, whatever
else was misread or added. Short captions have too few long n-grams, so they also get keys from
short n-grams, which match only within one family of pictures.
"""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b

import numpy as np

_LONG, _SHORT = 12, 4
_INDEXED_KEYS, _QUERIED_KEYS = 6, 48
_SHORT_CAPTION = 40
_LONGEST = 2_000


def filed_under(core: str, family: int) -> list[int]:
    """Return the keys under which to index a group whose caption has the letters `core`."""
    keys = _lowest_hashes(core, _LONG, "", _INDEXED_KEYS) if core else []
    if len(core) < _SHORT_CAPTION:
        keys += _lowest_hashes(core, _SHORT, family, _INDEXED_KEYS // 2)
    return keys


def asked_for(core: str, families: Sequence[int]) -> list[int]:
    """Return the keys to look up for a meme that may belong to any of `families`."""
    keys = _lowest_hashes(core, _LONG, "", _QUERIED_KEYS) if core else []
    for family in families:
        keys += _lowest_hashes(core, _SHORT, family, _QUERIED_KEYS // 2) + _lowest_hashes(
            "", _SHORT, family, 1
        )
    return list(set(keys))


def _lowest_hashes(core: str, size: int, salt: object, count: int) -> list[int]:
    return _ngram_hashes(core[:_LONGEST], size, salt)[:count].tolist()


@lru_cache(1_024)
def _ngram_hashes(core: str, size: int, salt: object) -> np.ndarray:
    """Return the sorted hashes of the caption's n-grams of length `size`."""
    ngrams = {core[at : at + size] for at in range(max(1, len(core) - size + 1))}
    digests = [blake2b(f"{salt} {ngram}".encode(), digest_size=8).digest() for ngram in ngrams]
    return np.sort(np.frombuffer(b"".join(digests), ">i8"))
