"""Give each subscriber that is due a thread of its own, so that none waits for another."""

import threading
from contextlib import suppress

import structlog

from memesift_core.errors import Outage
from memesift_workers.store.database import Database
from memesift_workers.webhooks.deliver import Lease, deliver, take_due

_POLL_SECONDS = 0.25


class Dispatcher:
    """Starts the deliveries to webhooks. Every worker runs one, and leases keep them apart."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._wanted = threading.Event()

    def wake(self) -> None:
        """Make the dispatcher check the feed now, without waiting for its next poll."""
        self._wanted.set()

    def run(self) -> None:
        """Dispatch for ever."""
        while True:
            self._wanted.clear()
            with suppress(Outage):
                self.dispatch()
            self._wanted.wait(_POLL_SECONDS)

    def dispatch(self) -> None:
        """Start delivering to the subscribers that are due, and wait for none. Raises `Outage`."""
        for lease in take_due(self._database):
            threading.Thread(target=self._deliver, args=[lease], daemon=True).start()

    def _deliver(self, lease: Lease) -> None:
        """Deliver, and let no subscriber end the worker. After an error, its lease runs out."""
        try:
            with suppress(Outage):
                deliver(self._database, lease)
        except Exception:
            structlog.get_logger().exception("a delivery broke off", webhook=lease.webhook)
