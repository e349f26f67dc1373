import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

from rich.progress import track

from memesift import display
from memesift.commands.sources import pictures_in
from memesift_local import postgres, status
from memesift_local.home import Home
from memesift_models.analyzer import LocalAnalyzer
from memesift_models.bundle import Bundle
from memesift_models.runtimes.device import open_runtime
from memesift_workers.logs import set_up_logging
from memesift_workers.pipeline import Pipeline
from memesift_workers.policy import Policy
from memesift_workers.readers import Readers
from memesift_workers.scan import scan
from memesift_workers.settings import Settings, load_settings
from memesift_workers.store.database import Database


def scan_files(arguments: list[str], as_json: bool) -> None:
    set_up_logging()
    sources = pictures_in(arguments)
    with _pipeline(status.joined(load_settings()), len(sources)) as pipeline:
        verdicts = scan(pipeline, sources)
        if as_json:
            for verdict in verdicts:
                print(verdict.model_dump_json(), flush=True)
            return
        errors = display.console(stderr=True)
        quiet = not errors.is_terminal
        shown = track(
            verdicts, "Judging", len(sources), console=errors, transient=True, disable=quiet
        )
        rows = [verdict.model_dump() for verdict in shown]
    folder = os.path.commonpath([os.path.abspath(f"{each}/..") for each in sources]) + "/"
    display.console().print(display.verdict_table(rows, folder))
    print(f"{sum(row['flagged'] for row in rows)} of {len(rows)} flagged.")


@contextmanager
def _pipeline(home: Home, pictures: int) -> Iterator[Pipeline]:
    """The readers, the models and Postgres all load at once."""
    settings = home.settings
    policy, bundle = Policy.load(settings.policy), Bundle.open(settings.bundle)
    with ExitStack() as stack, ThreadPoolExecutor(1) as background:
        few = settings.model_copy(update={"threads": min(settings.threads, pictures)})
        readers = stack.enter_context(closing(Readers(few)))
        analyzer = background.submit(_analyzer, bundle, settings)
        if "postgres" in home.own_servers:
            stack.enter_context(postgres.borrowed(home))
        database = stack.enter_context(closing(Database(settings.database_url)))
        database.migrate()
        readers.wait_until_loaded()
        yield Pipeline(readers, analyzer.result(), database, policy, settings.image_url_hosts)


def _analyzer(bundle: Bundle, settings: Settings) -> LocalAnalyzer:
    runtime = open_runtime(bundle, settings.device, settings.precision, settings.threads)
    return LocalAnalyzer(bundle, runtime)
