import os

from memesift.connect import this_home
from memesift_console.server import run_console
from memesift_local import probes


def console() -> None:
    settings = this_home().settings
    # Under `up` this goes to a log, where no link belongs, and `up` prints the link itself.
    run_console(settings, probes.console_url(settings), "SUPERVISOR_ENABLED" not in os.environ)
