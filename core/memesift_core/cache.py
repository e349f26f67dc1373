"""Build folders once in the user's cache, which every installation on a machine shares."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path


def cached(name: str, build: Callable[[Path], object], cache: Path | None = None) -> Path:
    """Return the cache's folder `name`, which `build` fills in place the first time.

    Blocks while another process builds it. An interrupted build starts over.
    """
    folder = (cache or user_cache_path("memesift")) / name
    complete = folder / ".complete"
    if not complete.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not complete.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                build(folder)
                complete.touch()
    return folder
