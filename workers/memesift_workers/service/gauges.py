"""Keep the gauges of waiting work up to date. One that cannot be measured reads NaN."""

import math
import time

from memesift_core.errors import Outage
from memesift_workers import metrics
from memesift_workers.service.watchdog import Watchdog
from memesift_workers.store import outbox
from memesift_workers.store.database import Database
from memesift_workers.stream.brokers import Brokers
from memesift_workers.stream.lag import measure_lag

_EVERY_SECONDS = 2


def watch_outbox(database: Database) -> None:
    """Measure the outbox's age, for ever."""
    while True:
        try:
            with database.begin() as connection:
                metrics.OUTBOX_AGE.set(outbox.age(connection))
        except Outage:
            metrics.OUTBOX_AGE.set(math.nan)
        time.sleep(_EVERY_SECONDS)


def watch_lag(brokers: Brokers, watchdog: Watchdog) -> None:
    """Measure the consumer group's lag for ever, and tell the watchdog where messages wait."""
    while True:
        try:
            for lags, age in measure_lag(brokers, lambda: watchdog.partitions):
                watchdog.saw_waiting(lags)
                metrics.LAG.set(sum(lags.values()))
                metrics.OLDEST_UNJUDGED.set(age)
                time.sleep(_EVERY_SECONDS)
        except Outage:
            watchdog.saw_waiting(())
            metrics.LAG.set(math.nan)
            metrics.OLDEST_UNJUDGED.set(math.nan)
            time.sleep(_EVERY_SECONDS)
