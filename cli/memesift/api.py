"""Judge and send memes from Python, with the same settings variables and file as the command."""

import os
import subprocess
import sys

from memesift.client.client import Client
from memesift_core.errors import Outage, UserError
from memesift_workers.domain.verdicts import Verdict

__all__ = ["Client", "Outage", "UserError", "Verdict", "judge"]

_PATHS_AT_ONCE = 2_000


def judge(*paths: str | os.PathLike[str]) -> list[Verdict]:
    """Judge files, folders or URLs as `memesift scan` does. Raises `UserError`.

    It starts a separate process, which takes seconds, so pass many paths in one call.
    """
    verdicts = []
    for start in range(0, len(paths), _PATHS_AT_ONCE):
        some = [os.fspath(path) for path in paths[start : start + _PATHS_AT_ONCE]]
        command = [sys.executable, "-P", "-m", "memesift", "scan", "--json", "--", *some]
        done = subprocess.run(command, capture_output=True, check=False)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise UserError(cause.removeprefix("memesift: "))
        verdicts += [Verdict.model_validate_json(line) for line in done.stdout.splitlines()]
    return verdicts
