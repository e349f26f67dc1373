"""Put a worker together and run it."""

import asyncio
import gc
import os
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import stamina
import structlog

from memesift_core.errors import Outage
from memesift_core.logs import set_up_logging
from memesift_core.settings import Settings
from memesift_models.serving.analysis import Analyzer
from memesift_workers.ingest.pipeline import Pipeline
from memesift_workers.ingest.readers import Readers
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.service import gauges, upkeep
from memesift_workers.service.health import serve_health
from memesift_workers.service.inbox_jobs import judge_inbox
from memesift_workers.service.parked_jobs import finish_parked
from memesift_workers.service.repairs import index_stored, regroup_stored
from memesift_workers.service.servers import Servers
from memesift_workers.service.watchdog import Watchdog
from memesift_workers.service.webhook_jobs import Dispatcher
from memesift_workers.store import policies
from memesift_workers.store.database import Database
from memesift_workers.store.schema import migrate
from memesift_workers.stream.agent import build_app
from memesift_workers.stream.brokers import Brokers
from memesift_workers.stream.faust_overrides import App
from memesift_workers.stream.relay import Relay

# Faust waits for the batch in hand, which an outage can hold for ever. Leaving loses nothing.
_STOP_SECONDS = 8
_LAST_SECONDS = 2

log = structlog.get_logger()


def run_worker(settings: Settings, readers: Readers, heavy: Readers, analyzer: Analyzer) -> None:
    """Run until SIGINT or SIGTERM. It waits for servers that are not up yet.

    `heavy` reads the pictures that are too heavy for `readers`.
    """
    set_up_logging()
    rulebook = Rulebook.open(settings)
    database = Database(settings.database_url)
    brokers, watchdog = Brokers(settings), Watchdog(settings.stuck_seconds)
    servers = Servers()
    serve_health(settings, watchdog, servers)
    readers.wait_until_loaded()
    for attempt in stamina.retry_context(Outage, attempts=None, timeout=None, wait_max=1):
        with attempt:
            with servers.asking("postgres"):
                migrate(database)
                with database.begin() as connection:
                    policies.set_starting_categories(connection, rulebook.policy.starting)
            with servers.asking("kafka"):
                brokers.create_topics()
    pipeline = Pipeline(readers, analyzer, database, rulebook)
    dispatcher = Dispatcher(database)
    relay = Relay(database, brokers, dispatcher.wake)
    _keep_running(relay.run)
    _keep_running(dispatcher.run)
    _keep_running(partial(gauges.watch_webhooks, database))
    _keep_running(partial(upkeep.reevaluate_pending, database, rulebook, relay.wake))
    _keep_running(partial(upkeep.search_for_lists, database, rulebook))
    _keep_running(partial(regroup_stored, database, settings))
    _keep_running(partial(index_stored, database))
    _keep_running(partial(upkeep.housekeep, database, settings))
    _keep_running(partial(gauges.watch_outbox, database, servers))
    _keep_running(partial(gauges.watch_lag, brokers, watchdog, servers))
    _keep_running(partial(finish_parked, pipeline, "address", relay.wake))
    for _ in range(heavy.count):
        _keep_running(partial(finish_parked, replace(pipeline, readers=heavy), "heavy", relay.wake))
    _keep_running(partial(_leave_if_stuck, watchdog))
    inbox_watchdog = Watchdog(settings.stuck_seconds)
    _keep_running(partial(judge_inbox, pipeline, inbox_watchdog, relay.wake))
    _keep_running(partial(_leave_if_stuck, inbox_watchdog))
    _keep_running(partial(gauges.watch_inbox, database))

    gc.freeze()  # or each full collection would walk all that has been imported
    gc.set_threshold(50_000)
    # Only the stream's own progress counts, or parked messages could hide a stuck batch.
    watched = replace(pipeline, on_progress=watchdog.advanced)
    asyncio.run(_consume(brokers, watched, relay, watchdog, settings.home / "faust"))


async def _consume(
    brokers: Brokers, pipeline: Pipeline, relay: Relay, watchdog: Watchdog, scratch: Path
) -> None:
    app = build_app(brokers, pipeline, relay, watchdog, scratch)
    beating = asyncio.create_task(_beat(watchdog))
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    running = asyncio.create_task(_run_app(app))
    await asyncio.wait([running, asyncio.create_task(stop.wait())], return_when="FIRST_COMPLETED")
    if not stop.is_set():
        log.error("Faust stopped", cause=repr(running.exception() or app.crash_reason))
        os._exit(1)
    deadline = threading.Timer(_STOP_SECONDS, os._exit, [0])
    deadline.daemon = True
    deadline.start()
    await app.stop()
    beating.cancel()


async def _run_app(app: App) -> None:
    await app.start()
    log.info("worker started")
    await app.wait()


async def _beat(watchdog: Watchdog) -> None:
    while True:
        watchdog.looped()
        await asyncio.sleep(1)


def _leave_if_stuck(watchdog: Watchdog) -> None:
    """Return once the worker is stuck, so that it exits and its supervisor restarts it."""
    while not (stall_cause := watchdog.stall_cause()):
        time.sleep(1)
    log.error("stuck", cause=stall_cause)
    time.sleep(_LAST_SECONDS)  # for a scrape or a probe to see it


def _keep_running(job: Callable[[], None]) -> None:
    """Run a job in a thread, and exit if it ends. A worker without its relay would look well."""

    def run() -> None:
        try:
            job()
        except Exception:
            log.exception("a background job failed")
        os._exit(1)

    threading.Thread(target=run, daemon=True).start()
