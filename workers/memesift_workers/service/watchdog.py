"""Detect a worker that is stuck, as opposed to busy or waiting for a server."""

import time
from collections.abc import Collection

from memesift_workers import metrics


class Watchdog:
    """Tracks a worker's progress, and reports a stall once it has lasted for `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.joined = False
        self.partitions: Collection[int] = ()
        self._last_loop = self._last_progress = time.monotonic()
        self._work_done = 0.0
        self._busy = False
        self._waiting_since: float | None = None

    def looped(self) -> None:
        """Record that the event loop is still running."""
        self._last_loop = time.monotonic()

    def assigned(self, partitions: Collection[int]) -> None:
        """Record that the worker has joined the consumer group, with these partitions."""
        self.looped()
        self.joined, self.partitions = True, partitions

    def moved(self, busy: bool) -> None:
        """Record that a batch has begun, has been retried, or has ended."""
        self._last_progress, self._busy, self._waiting_since = time.monotonic(), busy, None

    def saw_waiting(self, partitions: Collection[int]) -> None:
        """Record which partitions hold messages that are not yet committed."""
        ours = not set(partitions).isdisjoint(self.partitions)
        self._waiting_since = (self._waiting_since or time.monotonic()) if ours else None

    def stall_cause(self) -> str | None:
        """Return why the worker is stuck, or None if it is not."""
        now, done = time.monotonic(), metrics.steps_done()
        if done != self._work_done:  # a batch of long animations is slow, and not stuck
            self._work_done, self._last_progress = done, now
        if self.joined and now - self._last_loop > self._seconds:
            return "its event loop is blocked"
        if self._busy and now - self._last_progress > self._seconds:
            return "a batch has stopped moving"
        if not self._busy and now - (self._waiting_since or now) > self._seconds:
            return "messages wait in its partitions, and it takes none"
        return None
