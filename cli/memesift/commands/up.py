"""Run the whole stack on this machine, for `memesift up`."""

import time
from collections.abc import Callable
from contextlib import closing, suppress

from memesift import display
from memesift_console.links import offer_first_link
from memesift_core.settings import load_settings
from memesift_local import probes, stack, status
from memesift_local.home import Home
from memesift_workers.domain.policy.files import load_policy
from memesift_workers.store.database import Database


def up() -> None:
    home = Home(load_settings())

    def welcome() -> bool:
        with closing(Database(home.settings.database_url)) as database:
            offer_first_link(database, probes.console_url(home.settings))
        return True

    run_stack(home, welcome)


def run_stack(home: Home, when_ready: Callable[[], bool]) -> None:
    """Start the stack and call `when_ready`. If that returns true, keep running until Ctrl-C."""
    load_policy(home.settings.policy)
    start = time.monotonic()
    with suppress(KeyboardInterrupt), stack.running(home) as running:
        try:
            print(f"Starting {', '.join(home.parts)}...", flush=True)
            running.wait_until_ready()
            print(f"Ready after {time.monotonic() - start:.0f} s.")
            print(display.addresses(status.status(home)), flush=True)
            if when_ready():
                print("Ctrl-C stops everything.", flush=True)
                for news in running.watch():
                    print(news, flush=True)
        finally:
            print("Stopping...", flush=True)
