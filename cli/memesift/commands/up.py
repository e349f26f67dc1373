import time
from collections.abc import Callable
from contextlib import suppress

from memesift import display
from memesift_local import stack, status
from memesift_local.home import Home
from memesift_workers.policy import Policy
from memesift_workers.settings import load_settings


def up() -> None:
    run_stack(Home(load_settings()), lambda: True)


def run_stack(home: Home, when_ready: Callable[[], bool]) -> None:
    """Stays up until Ctrl-C if `when_ready` returns true."""
    Policy.load(home.settings.policy)
    start = time.monotonic()
    with suppress(KeyboardInterrupt), stack.running(home) as running:
        try:
            print(f"Starting {', '.join([*home.own_servers, 'a worker'])}...", flush=True)
            running.wait_until_ready()
            print(f"Ready after {time.monotonic() - start:.0f} s.")
            print(display.addresses(status.status(home)), flush=True)
            if when_ready():
                print("Ctrl-C stops everything.", flush=True)
                for news in running.watch():
                    print(news, flush=True)
        finally:
            print("Stopping...", flush=True)
