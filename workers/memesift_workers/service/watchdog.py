"""Detect a worker that is stuck, as opposed to busy or waiting for a server."""

import time
from collections.abc import Collection


class Watchdog:
    """Tracks a worker's progress, and reports a stall once it has lasted for `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.joined = False
        self.partitions: Collection[int] = ()
        self._last_loop = self._last_progress = time.monotonic()
        self._busy = False
        self._waiting_since: float | None = None
        self._waiting: Collection[int] | None = None
        self._has_kept_up = False

    @property
    def ready(self) -> bool:
        """Whether the worker is in the group, is not stuck, and has shown that it can keep going.

        It shows that by getting through a batch, or by finding that no message waits for it. So a
        worker that keeps exiting on the same batch is never ready.
        """
        return self.joined and self._has_kept_up and not self.stall_cause()

    def looped(self) -> None:
        """Record that the event loop is still running."""
        self._last_loop = time.monotonic()

    def assigned(self, partitions: Collection[int]) -> None:
        """Record that the worker has joined the consumer group, with these partitions."""
        self.looped()
        self.joined, self.partitions = True, partitions
        self._has_kept_up |= self._waiting is not None and set(partitions).isdisjoint(self._waiting)

    def moved(self, busy: bool) -> None:
        """Record that a batch has begun, has been retried, or has ended."""
        self._has_kept_up |= self._busy  # a retry counts: waiting for a server is not being stuck
        self._last_progress, self._busy, self._waiting_since = time.monotonic(), busy, None

    def advanced(self) -> None:
        """Record that the batch in hand is one picture or one call further on."""
        self._last_progress = time.monotonic()

    def saw_waiting(self, partitions: Collection[int]) -> None:
        """Record which partitions hold messages that are not yet committed."""
        ours = not set(partitions).isdisjoint(self.partitions)
        self._waiting_since = (self._waiting_since or time.monotonic()) if ours else None
        self._waiting = set(partitions)
        self._has_kept_up |= self.joined and not (ours or self._busy)

    def stall_cause(self) -> str | None:
        """Return why the worker is stuck, or None if it is not."""
        now = time.monotonic()
        if self.joined and now - self._last_loop > self._seconds:
            return "its event loop is blocked"
        if self._busy and now - self._last_progress > self._seconds:
            return "a batch has stopped moving"
        if not self._busy and now - (self._waiting_since or now) > self._seconds:
            return "messages wait in its partitions, and it takes none"
        return None
