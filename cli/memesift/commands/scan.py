"""Judge pictures without Kafka and print their verdicts, for `memesift scan`."""

import os
from collections.abc import Iterable

from rich.progress import track

from memesift import display
from memesift.commands.sources import pictures_in
from memesift.connect import local_pipeline, this_home
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.ingest.scan import scan


def scan_files(arguments: list[str], as_json: bool) -> None:
    sources = pictures_in(arguments)
    with local_pipeline(this_home(), len(sources)) as pipeline:
        verdicts = scan(pipeline, sources)
        if as_json:
            for verdict in verdicts:
                print(verdict.model_dump_json(), flush=True)
            return
        rows = [verdict.model_dump() for verdict in with_progress(verdicts, len(sources))]
    folder = os.path.commonpath([os.path.abspath(f"{each}/..") for each in sources]) + "/"
    display.console().print(display.verdict_table(rows, folder))
    print(f"{sum(row['flagged'] for row in rows)} of {len(rows)} flagged.")


def with_progress(verdicts: Iterable[Verdict], count: int) -> Iterable[Verdict]:
    """Pass verdicts through, showing a progress bar if standard error is a terminal."""
    errors = display.console(stderr=True)
    quiet = not errors.is_terminal
    return track(verdicts, "Judging", count, console=errors, transient=True, disable=quiet)
