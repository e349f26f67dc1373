"""Keep the gauges of waiting work up to date. One that cannot be measured reads NaN."""

import math
import time

import structlog

from memesift_core.errors import Outage
from memesift_workers import metrics
from memesift_workers.service.servers import Servers
from memesift_workers.service.watchdog import Watchdog
from memesift_workers.store import inbox, outbox, webhooks
from memesift_workers.store.database import Database, require_writable
from memesift_workers.stream.brokers import Brokers
from memesift_workers.stream.lag import measure_lag

_EVERY_SECONDS = 2


def watch_outbox(database: Database, servers: Servers) -> None:
    """Measure the outbox's age for ever, and check that Postgres takes writes."""
    while True:
        try:
            with servers.asking("postgres"), database.begin() as connection:
                metrics.OUTBOX_AGE.set(outbox.age(connection))
                require_writable(connection)
        except Outage:
            metrics.OUTBOX_AGE.set(math.nan)
        time.sleep(_EVERY_SECONDS)


def watch_inbox(database: Database) -> None:
    while True:
        try:
            with database.begin() as connection:
                waiting = inbox.backlog(connection)
            metrics.INBOX.set(waiting.messages)
            metrics.INBOX_AGE.set(waiting.age_seconds)
        except Outage:
            metrics.INBOX.set(math.nan)
            metrics.INBOX_AGE.set(math.nan)
        time.sleep(_EVERY_SECONDS)


def watch_webhooks(database: Database) -> None:
    """Measure for ever how far behind each webhook is. One that is removed loses its series."""
    ages: dict[int, float] = {}
    while True:
        known = ages
        try:
            with database.begin() as connection:
                ages = {each.id: each.age_seconds for each in webhooks.listed(connection)}
        except Outage:
            ages = dict.fromkeys(known, math.nan)
        for number in known.keys() - ages.keys():
            metrics.WEBHOOK_AGE.remove(number)
        for number, age in ages.items():
            metrics.WEBHOOK_AGE.labels(number).set(age)
        time.sleep(_EVERY_SECONDS)


def watch_lag(brokers: Brokers, watchdog: Watchdog, servers: Servers) -> None:
    """Measure the consumer group's lag for ever, and tell the watchdog where messages wait."""
    while True:
        measures = measure_lag(brokers, lambda: watchdog.partitions)
        try:
            while True:
                with servers.asking("kafka"):
                    lags, age = next(measures)
                watchdog.saw_waiting(lags)
                metrics.LAG.set(sum(lags.values()))
                metrics.OLDEST_UNJUDGED.set(age)
                time.sleep(_EVERY_SECONDS)
        except Outage as outage:
            structlog.get_logger().warning("cannot measure the lag", cause=str(outage))
            watchdog.saw_waiting(())
            metrics.LAG.set(math.nan)
            metrics.OLDEST_UNJUDGED.set(math.nan)
            time.sleep(_EVERY_SECONDS)
