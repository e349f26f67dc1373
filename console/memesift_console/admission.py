"""Bound how many slow requests of a kind the console takes on, and refuse the rest."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import HTTPException

from memesift_workers import metrics

Result = TypeVar("Result")


class Admission:
    """Admits up to `places` requests at a time, and tells the others when to try again."""

    def __init__(self, lane: str, places: int, retry_seconds: int) -> None:
        self._places = threading.BoundedSemaphore(places)
        self._retry_seconds = retry_seconds
        self._refusals = metrics.REFUSALS.labels(lane)

    @contextmanager
    def place(self) -> Iterator[None]:
        """Hold a place for the block. Raises an `HTTPException` of 429 if none is free."""
        if not self._places.acquire(blocking=False):
            self._refusals.inc()
            message = f"The console is busy. Try again in {self._retry_seconds} s."
            raise HTTPException(429, message, {"Retry-After": str(self._retry_seconds)})
        try:
            yield
        finally:
            self._places.release()


class BoundedThreads:
    """Runs admitted jobs in threads of its own, so that they take none from the pages."""

    def __init__(self, admission: Admission, threads: int) -> None:
        self._admission, self._threads = admission, CapacityLimiter(threads)

    async def run(self, job: Callable[[], Result]) -> Result:
        with self._admission.place():
            return await to_thread.run_sync(job, limiter=self._threads)
