"""Turn the paths and addresses of a command line into incoming records."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from memesift_core.errors import UserError
from memesift_models.media.decode import looks_like_picture


def find_pictures(arguments: Iterable[str]) -> tuple[list[str], int]:
    """The ids of the pictures named, and how many other files the folders hold.

    An id is a file's absolute path, or an address. Raises `UserError` for a wrong path.
    """
    found, skipped = [], 0
    for argument in arguments:
        path = Path(os.path.abspath(argument))
        if is_address(argument):
            found.append(argument)
        elif path.is_dir():
            files = _visible_files(path)
            pictures = [str(file) for file in files if looks_like_picture(file)]
            found += pictures
            skipped += len(files) - len(pictures)
        elif path.is_file():
            found.append(str(path))
        else:
            raise UserError(f"There is no file or folder {argument}.")
    if not found:
        raise UserError("There are no pictures there.")
    return list(dict.fromkeys(found)), skipped


def is_address(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def read_value(source: str, limit: int) -> bytes:
    """Reads one byte past `limit` at most. Raises `OSError`."""
    if is_address(source):
        return json.dumps({"image_url": source}).encode()
    with open(source, "rb") as file:
        return file.read(limit + 1)


def _visible_files(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}.")

    files = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(file for file in files if file.is_file())
