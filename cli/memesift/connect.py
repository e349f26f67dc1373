"""Open what a command works with: the home's store, the live bundle, and the pipeline."""

import getpass
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

from sqlalchemy import Connection

from memesift_core.logs import set_up_logging
from memesift_core.settings import Settings, load_settings
from memesift_local import status
from memesift_local.home import Home
from memesift_local.store import opened
from memesift_models.bundles.bundle import ServingConfig
from memesift_models.serving.analysis import Analyzer
from memesift_models.serving.opener import Opener
from memesift_workers.ingest.pipeline import Pipeline
from memesift_workers.ingest.readers import Readers
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.service.live_bundle import find_live
from memesift_workers.store.database import Database


def this_home() -> Home:
    return status.joined(load_settings())


@contextmanager
def transaction() -> Iterator[Connection]:
    """Open one transaction on this home's store."""
    with opened(this_home()) as database, database.begin() as connection:
        yield connection


def who() -> str:
    return f"cli:{getpass.getuser()}"


def live_config(database: Database, settings: Settings) -> ServingConfig:
    with database.begin() as connection:
        return find_live(connection, ServingConfig.from_settings(settings))


def opener(settings: Settings) -> Opener:
    return Opener(settings.device, settings.precision, settings.threads)


@contextmanager
def local_pipeline(home: Home, pictures: int) -> Iterator[Pipeline]:
    """Open a pipeline in this process. The readers, the models and Postgres all load at once."""
    set_up_logging()
    settings = home.settings.with_local_reader()
    rulebook, open_analyzer = Rulebook.open(settings), opener(settings)
    # A retrained bundle has the same network, so this is seldom wasted.
    likely = ServingConfig.from_settings(settings)
    with ExitStack() as stack, ThreadPoolExecutor(1) as background:
        few = settings.model_copy(update={"threads": min(settings.threads, pictures)})
        readers = stack.enter_context(closing(Readers(few)))
        loading = background.submit(open_analyzer, likely)
        database = stack.enter_context(opened(home))
        config = live_config(database, settings)
        analyzer: Analyzer = loading.result()
        readers.wait_until_loaded()
        yield Pipeline(
            readers, analyzer if config == likely else open_analyzer(config), database, rulebook
        )
