"""Keep a message that is judged at once behind the related ones that wait in the inbox."""

import time
from dataclasses import replace

import anyio
from fastapi import HTTPException
from starlette.concurrency import run_in_threadpool

from memesift_console.services import Services
from memesift_workers.domain.events import Event
from memesift_workers.store import inbox
from memesift_workers.store.database import Database, now_ms

WAIT_SECONDS = 30

_POLL_SECONDS = 0.1
_RETRY_SECONDS = 5


async def in_its_turn(services: Services, event: Event) -> Event:
    """Wait until no related message waits, and return the event with its timestamp.

    Raises an `HTTPException` of 429 if that takes too long, or if too many requests wait so.
    """
    if stamped := await run_in_threadpool(_stamped, services.database, event):
        return stamped
    deadline = time.monotonic() + WAIT_SECONDS
    with services.waiting.place():
        while time.monotonic() < deadline:
            await anyio.sleep(_POLL_SECONDS)
            if stamped := await run_in_threadpool(_stamped, services.database, event):
                return stamped
    cause = "Earlier messages for this post still wait for a worker."
    raise HTTPException(429, cause, {"Retry-After": str(_RETRY_SECONDS)})


def _stamped(database: Database, event: Event) -> Event | None:
    """Stamp an event by the same clock as the inbox's messages, unless it must wait for one."""
    with database.begin() as connection:
        if inbox.has_related(connection, event):
            return None
        return replace(event, record=replace(event.record, timestamp_ms=now_ms(connection)))
