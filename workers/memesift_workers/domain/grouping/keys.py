"""Keys under which a copy group is filed, so that its copies find it without a scan.

A group is filed under the few runs of its letters that hash lowest. A meme asks for many of its
own, so one run in common is enough, whatever else was misread or added. Short captions have no
long runs to spare, so theirs are short ones, filed within their family.
"""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b

import numpy as np

_LONG, _SHORT = 12, 4
_FILED, _ASKED = 6, 48
_SHORT_CAPTION = 40
_LONGEST = 2_000


def filed_under(core: str, family: int) -> list[int]:
    keys = _lowest(core, _LONG, "", _FILED) if core else []
    if len(core) < _SHORT_CAPTION:
        keys += _lowest(core, _SHORT, family, _FILED // 2)
    return keys


def asked_for(core: str, families: Sequence[int]) -> list[int]:
    keys = _lowest(core, _LONG, "", _ASKED) if core else []
    for family in families:
        keys += _lowest(core, _SHORT, family, _ASKED // 2) + _lowest("", _SHORT, family, 1)
    return list(set(keys))


def _lowest(core: str, size: int, salt: object, count: int) -> list[int]:
    return _hashed(core[:_LONGEST], size, salt)[:count].tolist()


@lru_cache(1_024)
def _hashed(core: str, size: int, salt: object) -> np.ndarray:
    runs = {core[at : at + size] for at in range(max(1, len(core) - size + 1))}
    digests = [blake2b(f"{salt} {run}".encode(), digest_size=8).digest() for run in runs]
    return np.sort(np.frombuffer(b"".join(digests), ">i8"))
