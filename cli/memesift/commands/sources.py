import sys

from memesift_core.errors import UserError
from memesift_workers.domain.events import MAX_PICTURE_BYTES, too_many_bytes
from memesift_workers.ingest.files import find_pictures, is_address, read_value


def pictures_in(arguments: list[str]) -> list[str]:
    sources, skipped = find_pictures(arguments)
    if skipped:
        print(f"Files passed over because they are not pictures: {skipped}.", file=sys.stderr)
    return sources


def picture_bytes(source: str) -> bytes:
    if is_address(source):
        raise UserError("This command takes files, not addresses.")
    try:
        data = read_value(source, MAX_PICTURE_BYTES)
    except OSError as error:
        raise UserError(f"Cannot read {source}: {error.strerror}.") from None
    if len(data) > MAX_PICTURE_BYTES:
        raise UserError(f"{source}: {too_many_bytes()}")
    return data
