"""Finish the parked messages, apart from the stream."""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

from memesift_core.errors import Outage
from memesift_workers.ingest.pipeline import BATCH, Pipeline
from memesift_workers.store import parked
from memesift_workers.store.database import Database

_IDLE_SECONDS = 0.5
_RENEWALS_A_LEASE = 6
# A heavy picture is taken alone, so that its verdict waits for no other.
_AT_ONCE: dict[parked.Kind, int] = {"address": BATCH, "heavy": 1}


def finish_parked(pipeline: Pipeline, kind: parked.Kind, publish: Callable[[], None]) -> None:
    """Finish the parked messages of one kind, for ever."""
    while True:
        with suppress(Outage):
            while finish_next(pipeline, kind):
                publish()
        time.sleep(_IDLE_SECONDS)


def finish_next(pipeline: Pipeline, kind: parked.Kind) -> bool:
    """Run the oldest messages of a kind through the pipeline, and tell whether there were any.

    After an `Outage` they stay parked, and are taken again once their lease has run out.
    """
    with pipeline.database.begin() as connection:
        events = parked.take(connection, kind, _AT_ONCE[kind])
    if events:
        with _renewing_lease(pipeline.database, events):
            pipeline.run(list(events.values()), "stream")
    return bool(events)


@contextmanager
def _renewing_lease(database: Database, ids: Collection[int]) -> Iterator[None]:
    """Keep other workers off these rows until the block ends, however long that takes."""
    ended = threading.Event()

    def renew() -> None:
        while not ended.wait(parked.LEASE_SECONDS / _RENEWALS_A_LEASE):
            with suppress(Outage), database.begin() as connection:
                parked.renew(connection, ids)

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
