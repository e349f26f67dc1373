"""Turn the paths and addresses of a command line into incoming records."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from memesift_core.errors import UserError
from memesift_models.media.decode import looks_like_picture


def find_pictures(arguments: Iterable[str]) -> tuple[list[str], int]:
    """Return the ids of the pictures named, and the number of other files in the folders.

    An id is a file's absolute path, or a URL. Raises `UserError` for a wrong path.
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
    """Return the record value for a source: a file's bytes, or a JSON message for a URL.

    At most `limit` + 1 bytes are read, enough to show that a file is too large. Raises `OSError`.
    """
    if is_address(source):
        return json.dumps({"image_url": source}).encode()
    with open(source, "rb") as file:
        return file.read(limit + 1)


def _visible_files(folder: Path) -> list[Path]:
    """List a folder's files recursively, leaving out hidden files and folders."""

    def refuse(error: OSError) -> None:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}.")

    files = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(file for file in files if file.is_file())
