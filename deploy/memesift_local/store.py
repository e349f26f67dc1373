"""Open a home's store for a command."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from memesift_local import postgres
from memesift_local.home import Home
from memesift_workers.store import schema
from memesift_workers.store.database import Database


@contextmanager
def opened(home: Home, migrate: bool = True) -> Iterator[Database]:
    """Connect to the home's database. The home's own Postgres is started if it is not up."""
    with ExitStack() as stack:
        if "postgres" in home.own_servers:
            stack.enter_context(postgres.borrowed(home))
        database = stack.enter_context(closing(Database(home.settings.database_url)))
        if migrate:
            schema.migrate(database)
        yield database
