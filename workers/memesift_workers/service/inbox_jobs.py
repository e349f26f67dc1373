"""Judge the messages that came over HTTP, beside those of the topic."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import stamina

from memesift_core.errors import Outage
from memesift_workers import metrics
from memesift_workers.ingest.fetch import SlowHosts
from memesift_workers.ingest.pipeline import BATCH, Pipeline
from memesift_workers.service.leases import renewing
from memesift_workers.service.watchdog import Watchdog
from memesift_workers.store import inbox

_IDLE_SECONDS = 0.1


def judge_inbox(pipeline: Pipeline, watchdog: Watchdog, publish: Callable[[], None]) -> None:
    """Judge the inbox for ever."""
    watched, slow_hosts = replace(pipeline, on_progress=watchdog.advanced), SlowHosts()
    while True:
        with suppress(Outage):
            while judge_next(watched, slow_hosts, watchdog):
                publish()
        time.sleep(_IDLE_SECONDS)


def judge_next(pipeline: Pipeline, slow_hosts: SlowHosts, watchdog: Watchdog) -> bool:
    """Run the oldest messages through the pipeline, and tell whether there were any.

    An outage is waited out. Messages are deleted only after their commit, so a worker that dies
    leaves them to another, as on the topic.
    """
    database = pipeline.database
    with database.begin() as connection:
        events = inbox.take(connection, BATCH)
    if not events:
        return False
    with renewing(database, partial(inbox.renew, ids=events), inbox.LEASE_SECONDS):
        for attempt in stamina.retry_context(Outage, attempts=None, timeout=None, wait_max=3):
            with attempt:
                metrics.OUTAGES.inc(attempt.num > 1)
                watchdog.moved(busy=True)
                pipeline.run(list(events.values()), "stream", slow_hosts)
                with database.begin() as connection:
                    inbox.finish(connection, events)
    watchdog.moved(busy=False)
    return True
