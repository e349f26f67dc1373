"""Keep what is slow to compute in the cache, item by item, so that a killed run loses little."""

import hashlib
from collections.abc import Callable, Sequence
from typing import TypeVar

import diskcache
from platformdirs import user_cache_path
from rich.progress import track

Item = TypeVar("Item")

_CHUNK = 64
_LIMIT = 20 * 2**30


def digest(*parts: bytes | str) -> str:
    """Hash the parts into a short cache key."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return hashed.hexdigest()[:24]


def open_disk_cache() -> diskcache.Cache:
    folder = user_cache_path("memesift") / "memo"
    return diskcache.Cache(folder, size_limit=_LIMIT, disk_min_file_size=2**20)


def compute_cached(
    title: str,
    keys: Sequence[str],
    items: Sequence[Item],
    compute: Callable[[list[Item]], Sequence[bytes]],
) -> list[bytes]:
    """Return each item's result, from the cache where its key is there.

    `compute` gets the other items in order, in chunks. `title` labels the progress bar.
    """
    with open_disk_cache() as disk_cache:
        found = {key: disk_cache.get(key) for key in keys}
        new = list(
            {k: item for k, item in zip(keys, items, strict=True) if found[k] is None}.items()
        )
        starts = range(0, len(new), _CHUNK)
        for start in track(starts, title, disable=not new):
            chunk = dict(new[start : start + _CHUNK])
            results = compute(list(chunk.values()))
            with disk_cache.transact():
                for key, result in zip(chunk, results, strict=True):
                    found[key] = disk_cache[key] = result
    return [found[key] for key in keys]
