"""Put a worker together and run it."""

import asyncio
import os
import signal
import threading
from collections.abc import Callable
from functools import partial

import faust
import prometheus_client
import stamina
import structlog

from memesift_models.client import TorchServeAnalyzer
from memesift_models.errors import Outage, UserError
from memesift_workers.events import Record, parse
from memesift_workers.logs import set_up_logging
from memesift_workers.pipeline import Pipeline
from memesift_workers.readers import Readers
from memesift_workers.settings import Settings
from memesift_workers.store.database import Database
from memesift_workers.store.judging import Rulebook
from memesift_workers.stream import backlog, upkeep
from memesift_workers.stream.agent import build_app
from memesift_workers.stream.relay import Relay
from memesift_workers.stream.topics import create_topics

# Faust waits for the batch in hand, which an outage can hold for ever. Leaving loses nothing.
_STOP_SECONDS = 8

log = structlog.get_logger()


def run_worker(settings: Settings) -> None:
    """Run until SIGINT or SIGTERM. It waits for servers that are not up yet."""
    set_up_logging()
    rulebook = Rulebook.open(settings)
    database = Database(settings.database_url)
    _serve_metrics(settings)
    readers = Readers(settings)
    try:
        readers.wait_until_loaded()
        for attempt in stamina.retry_context(Outage, attempts=None, timeout=None, wait_max=1):
            with attempt:
                database.migrate()
                create_topics(settings.kafka)
        analyzer = TorchServeAnalyzer(settings.torchserve_url)
        pipeline = Pipeline(readers, analyzer, database, rulebook)
        relay = Relay(database, settings.kafka)
        _keep_running(relay.run)
        _keep_running(partial(upkeep.follow_decisions, database, rulebook, relay.wake))
        _keep_running(partial(upkeep.keep_house, database, settings))
        _keep_running(partial(backlog.watch_outbox, database))
        _keep_running(partial(backlog.watch_lag, settings.kafka))

        def settle(records: list[Record]) -> None:
            pipeline.run([parse(record) for record in records], "stream")
            relay.wake()

        asyncio.run(_consume(settings, settle))
    finally:
        readers.close()


async def _consume(settings: Settings, settle: Callable[[list[Record]], None]) -> None:
    app = build_app(settings.kafka, settle, settings.home / "faust")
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


async def _run_app(app: faust.App) -> None:
    await app.start()
    log.info("worker started")
    await app.wait()


def _serve_metrics(settings: Settings) -> None:
    prometheus_client.disable_created_metrics()
    try:
        server, _ = prometheus_client.start_http_server(
            settings.metrics_port, settings.metrics_host
        )
    except OSError as error:
        raise UserError(
            f"Cannot serve metrics on port {settings.metrics_port}: {error.strerror}. "
            "Set MEMESIFT_METRICS_PORT."
        ) from None
    log.info("serving metrics", url=f"http://{settings.metrics_host}:{server.server_port}/metrics")


def _keep_running(job: Callable[[], None]) -> None:
    """A worker whose relay had died would look well and publish nothing, so it ends with it."""

    def run() -> None:
        try:
            job()
        except Exception:
            log.exception("a background job failed")
        os._exit(1)

    threading.Thread(target=run, daemon=True).start()
