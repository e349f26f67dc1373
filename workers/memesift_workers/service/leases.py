"""Keep other workers off the rows that this one is working on."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection

from memesift_core.errors import Outage
from memesift_workers.store.database import Database

_RENEWALS_A_LEASE = 6


@contextmanager
def renewing(
    database: Database, renew: Callable[[Connection], None], lease_seconds: float
) -> Iterator[None]:
    """Renew a lease in good time until the block ends, however long that takes."""
    ended = threading.Event()

    def keep_renewing() -> None:
        while not ended.wait(lease_seconds / _RENEWALS_A_LEASE):
            with suppress(Outage), database.begin() as connection:
                renew(connection)

    threading.Thread(target=keep_renewing, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
