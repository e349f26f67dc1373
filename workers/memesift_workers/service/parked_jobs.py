"""Finish the parked messages, apart from the stream."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from memesift_core.errors import Outage
from memesift_workers.ingest.pipeline import BATCH, Pipeline
from memesift_workers.service.leases import renewing
from memesift_workers.store import parked

_IDLE_SECONDS = 0.5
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
        with renewing(pipeline.database, partial(parked.renew, ids=events), parked.LEASE_SECONDS):
            pipeline.run(list(events.values()), "stream")
    return bool(events)
