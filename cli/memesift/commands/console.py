"""Run the moderators' console and the HTTP API, for `memesift console`."""

from memesift.connect import this_home
from memesift_console.server import run_console
from memesift_local import probes


def console(offer_link: bool) -> None:
    settings = this_home().settings
    run_console(settings, probes.console_url(settings), offer_link)
