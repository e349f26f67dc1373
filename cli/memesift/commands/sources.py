"""Find and read the pictures that a command's arguments name."""

import sys

from memesift_core.errors import UserError
from memesift_workers.domain.given_pictures import too_many_bytes
from memesift_workers.domain.messages import MAX_PICTURE_BYTES
from memesift_workers.ingest.files import find_pictures, is_address, read_value


def pictures_in(arguments: list[str]) -> list[str]:
    """Expand files, folders and URLs into pictures, and say how many files were skipped."""
    sources, skipped = find_pictures(arguments)
    if skipped:
        print(f"Files passed over because they are not pictures: {skipped}.", file=sys.stderr)
    return sources


def picture_bytes(source: str) -> bytes:
    """Read one picture file. Raises `UserError` for a URL, or an unreadable or too large file."""
    if is_address(source):
        raise UserError("This command takes files, not addresses.")
    try:
        data = read_value(source, MAX_PICTURE_BYTES)
    except OSError as error:
        raise UserError(f"Cannot read {source}: {error.strerror}.") from None
    if len(data) > MAX_PICTURE_BYTES:
        raise UserError(f"{source}: {too_many_bytes()}")
    return data
