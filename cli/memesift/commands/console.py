"""Run the moderators' console and the HTTP API, for `memesift console`."""

from memesift.connect import this_home
from memesift_console.server import run_console
from memesift_core.settings import load_settings
from memesift_local import probes
from memesift_local.home import is_free


def console(offer_link: bool) -> None:
    settings = this_home().settings
    if not load_settings().console_metrics_port and not is_free(settings.console_metrics_port):
        # Another console has the home's port. This one takes any, and logs which.
        settings = settings.model_copy(update={"console_metrics_port": 0})
    run_console(settings, probes.console_url(settings), offer_link)
