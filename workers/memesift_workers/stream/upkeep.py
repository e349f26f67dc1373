"""What a worker does between messages. Neither function returns."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from memesift_models.errors import Outage
from memesift_workers import metrics
from memesift_workers.settings import Settings
from memesift_workers.store import health
from memesift_workers.store.database import Database
from memesift_workers.store.judging import Rulebook
from memesift_workers.store.prune import prune
from memesift_workers.store.reconsider import AT_ONCE, work_off

_DECISIONS_SECONDS = 0.5
_HOUSE_SECONDS = 15


def follow_decisions(database: Database, rulebook: Rulebook, publish: Callable[[], None]) -> None:
    while True:
        with suppress(Outage):
            while (revised := work_off(database, rulebook, AT_ONCE)) is not None:
                metrics.count_revisions(revised)
                publish()
        time.sleep(_DECISIONS_SECONDS)


def keep_house(database: Database, settings: Settings) -> None:
    while True:
        deleted = 0
        with suppress(Outage), database.begin() as connection:
            deleted = prune(connection, settings.preview_days)
            _set_gauges(health.measure(connection))
        time.sleep(1 if deleted else _HOUSE_SECONDS)


def _set_gauges(now: health.Health) -> None:
    metrics.QUEUE.set(now.cards)
    for gauge, share in ((metrics.AGREEMENT, now.agreement), (metrics.AUDIT_MISSES, now.misses)):
        gauge.set(math.nan if share.value is None else share.value)
    for risk, drift in now.drift.items():
        metrics.DRIFT.labels(risk).set(drift)
    metrics.RETRAINED.clear()
    if now.retraining:
        metrics.RETRAINED.labels(now.retraining.outcome).set(now.retraining.started_at.timestamp())
