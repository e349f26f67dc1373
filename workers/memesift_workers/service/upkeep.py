"""The jobs that a worker runs beside the stream. Each runs for ever, in a thread of its own."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from memesift_core.errors import Outage
from memesift_core.settings import Settings
from memesift_workers import metrics
from memesift_workers.moderation.list_search import search_page
from memesift_workers.moderation.reevaluate import AT_ONCE, drain_pending
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.retention.prune import prune
from memesift_workers.retention.sweep import sweep
from memesift_workers.store import parked
from memesift_workers.store.database import Database
from memesift_workers.store.queries import model_health

_DECISIONS_SECONDS = 0.5
_SEARCH_IDLE_SECONDS = 2
_HOUSEKEEPING_SECONDS, _ROUND_SECONDS = 15, 0.2


def reevaluate_pending(database: Database, rulebook: Rulebook, publish: Callable[[], None]) -> None:
    while True:
        with suppress(Outage):
            while (revised := drain_pending(database, rulebook, AT_ONCE)) is not None:
                metrics.count_revisions(revised)
                publish()
        time.sleep(_DECISIONS_SECONDS)


def search_for_lists(database: Database, rulebook: Rulebook) -> None:
    """Carry on the searches after changes to word lists, resting as long as each page took."""
    while True:
        start, is_searching = time.monotonic(), False
        with suppress(Outage), database.begin() as connection:
            is_searching = search_page(connection, rulebook)
        time.sleep(time.monotonic() - start if is_searching else _SEARCH_IDLE_SECONDS)


def housekeep(database: Database, settings: Settings) -> None:
    measured = -math.inf
    while True:
        deleted = 0
        with suppress(Outage):
            with database.begin() as connection:
                deleted = prune(connection, settings)
            with database.begin() as connection:
                deleted += sweep(connection)
            if time.monotonic() >= measured + _HOUSEKEEPING_SECONDS:
                with database.begin() as connection:
                    _set_gauges(model_health.measure(connection))
                    for kind, (count, age) in parked.backlog(connection).items():
                        metrics.PARKED.labels(kind).set(count)
                        metrics.PARKED_AGE.labels(kind).set(age)
                measured = time.monotonic()
        time.sleep(_ROUND_SECONDS if deleted else _HOUSEKEEPING_SECONDS)


def _set_gauges(now: model_health.Health) -> None:
    metrics.QUEUE.set(now.cards)
    for gauge, share in ((metrics.AGREEMENT, now.agreement), (metrics.AUDIT_MISSES, now.misses)):
        gauge.set(math.nan if share.value is None else share.value)
    for risk, drift in now.drift.items():
        metrics.DRIFT.labels(risk).set(drift)
    metrics.RETRAINED.clear()
    if now.retraining:
        metrics.RETRAINED.labels(now.retraining.outcome).set(now.retraining.started_at.timestamp())
