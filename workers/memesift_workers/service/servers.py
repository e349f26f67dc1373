"""Track whether the servers without which a worker can do nothing are serving it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from memesift_core.errors import Outage
from memesift_workers import metrics

# A frozen server raises no error, so a long silence counts as one.
_SILENT_SECONDS = 30


class Servers:
    """Holds when each server last served a request. It keeps `memesift_server_up` up to date."""

    def __init__(self) -> None:
        self._served_at: dict[str, float | None] = {}

    @contextmanager
    def asking(self, server: str) -> Iterator[None]:
        """Count the server as up if the block ends well, and as down if it raises `Outage`."""
        if server not in self._served_at:
            self._served_at[server] = None
            metrics.SERVER_UP.labels(server).set_function(partial(self._is_up, server))
        try:
            yield
        except Outage:
            self._served_at[server] = None
            raise
        self._served_at[server] = time.monotonic()

    def are_up(self) -> bool:
        return all(map(self._is_up, list(self._served_at)))

    def _is_up(self, server: str) -> bool:
        served_at = self._served_at[server]
        return served_at is not None and time.monotonic() - served_at < _SILENT_SECONDS
