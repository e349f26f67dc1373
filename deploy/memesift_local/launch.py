"""Replace this process with one part of the stack.

The supervisor runs this module for each part. The part is stopped if the supervisor dies.
"""

import signal
import sys

from memesift_core.errors import UserError
from memesift_core.settings import Settings
from memesift_local import kafka, postgres, torchserve
from memesift_local.command import Command
from memesift_local.home import Home

SUPERVISOR_CONFIG = "supervisord.conf"


def stop_signal(part: str) -> signal.Signals:
    """Return the signal that stops a part.

    Postgres gets SIGINT, because on SIGTERM it would wait for every client to leave.
    """
    return signal.SIGINT if part == "postgres" else signal.SIGTERM


def _command(part: str, home: Home) -> Command:
    servers = {"postgres": postgres, "kafka": kafka, "torchserve": torchserve}
    if part in servers:
        return servers[part].command(home)
    modules = {
        "worker": ["memesift", "worker"],
        "console": ["memesift", "console", "--no-link"],
        "trainer": ["memesift", "retrain", "--schedule"],
        "supervisor": ["supervisor.supervisord", "-c", SUPERVISOR_CONFIG],
    }
    return Command([sys.executable, "-P", "-m", *modules[part]], home.path)


if __name__ == "__main__":
    try:
        _command(sys.argv[1], Home(Settings())).become(stop_signal(sys.argv[1]))
    except UserError as error:
        sys.exit(str(error))
