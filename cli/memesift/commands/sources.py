import sys

from memesift_workers.files import find_pictures


def pictures_in(arguments: list[str]) -> list[str]:
    sources, skipped = find_pictures(arguments)
    if skipped:
        print(f"Files passed over because they are not pictures: {skipped}.", file=sys.stderr)
    return sources
