"""Carry on the rescore that is running, in a thread that lives as long as the console."""

import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import structlog
from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool

from memesift_console.services import Services
from memesift_core.errors import Outage, UserError
from memesift_workers.moderation.rescore import rescore_page
from memesift_workers.store import rescores

_IDLE_SECONDS = 1

log = structlog.get_logger()


@asynccontextmanager
async def carry_on_rescores(app: FastAPI) -> AsyncIterator[None]:
    closing = threading.Event()
    thread = threading.Thread(target=_run, args=(app.state.services, closing), daemon=True)
    thread.start()
    try:
        yield
    finally:
        closing.set()
        await run_in_threadpool(thread.join, _IDLE_SECONDS)


def _run(services: Services, closing: threading.Event) -> None:
    """Rest as long as each page of posts took, so that the moderators' pages keep answering."""
    rest = 0.0
    while not closing.wait(rest):
        start, rest = time.monotonic(), _IDLE_SECONDS
        with suppress(Outage):
            if _advance(services):
                rest = time.monotonic() - start


def _advance(services: Services) -> bool:
    """Judge the next page of posts, and return False if no rescore is running."""
    job = None
    try:
        with services.database.begin() as connection:
            if job := rescores.lock_running(connection):
                rescore_page(connection, services.rulebook, services.live_config().bundle, job)
    except Outage:
        raise
    except Exception as error:
        log.exception("a rescore failed")
        cause = str(error) if isinstance(error, UserError) else "The console's log gives the cause."
        if job:
            with services.database.begin() as connection:
                rescores.end(connection, job.id, f"Failed. {cause}")
    return job is not None
