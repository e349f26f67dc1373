"""Tell a worker that is busy, or waiting for a server, from one that is stuck."""

import time
from collections.abc import Collection

from memesift_workers import metrics


class Watchdog:
    """Each kind of stall has gone on for `seconds` before it counts."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.joined = False
        self.partitions: Collection[int] = ()
        self._looped = self._moved = time.monotonic()
        self._work_done = 0.0
        self._busy = False
        self._waiting_since: float | None = None

    def looped(self) -> None:
        self._looped = time.monotonic()

    def moved(self, busy: bool) -> None:
        """A batch has begun, been tried again, or ended."""
        self._moved, self._busy, self._waiting_since = time.monotonic(), busy, None

    def saw_waiting(self, partitions: Collection[int]) -> None:
        """These partitions hold messages that are not committed."""
        ours = not set(partitions).isdisjoint(self.partitions)
        self._waiting_since = (self._waiting_since or time.monotonic()) if ours else None

    def stall_cause(self) -> str | None:
        now, done = time.monotonic(), metrics.steps_done()
        if done != self._work_done:  # a batch of long animations is slow, and not stuck
            self._work_done, self._moved = done, now
        if self.joined and now - self._looped > self._seconds:
            return "its event loop is blocked"
        if self._busy and now - self._moved > self._seconds:
            return "a batch has stopped moving"
        if not self._busy and now - (self._waiting_since or now) > self._seconds:
            return "messages wait in its partitions, and it takes none"
        return None
