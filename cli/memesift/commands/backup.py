"""`memesift backup` and `memesift restore`."""

from pathlib import Path

from memesift.connect import this_home
from memesift_local import backups


def back_up(file: Path) -> None:
    backups.back_up(this_home(), file)
    print(f"Wrote {file}. It holds captions, previews and password hashes, so keep it private.")


def restore(file: Path) -> None:
    backups.restore(this_home(), file)
    print("Restored.")
