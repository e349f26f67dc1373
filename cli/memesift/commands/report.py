"""Write an HTML report on files or on a time range, for `memesift report`."""

from datetime import UTC
from pathlib import Path

from memesift.commands.scan import with_progress
from memesift.commands.sources import pictures_in
from memesift.connect import local_pipeline, this_home
from memesift.options import time_range, write
from memesift_console.period import Period
from memesift_console.report import transparency
from memesift_console.report.page import report_page
from memesift_local.store import opened
from memesift_workers.ingest.scan import scan
from memesift_workers.store.queries import reporting


def write_report(paths: list[str], since: str, until: str, paper_grouping: bool, out: Path) -> None:
    home = this_home()
    if paths:
        sources = pictures_in(paths)
        with local_pipeline(home, len(sources)) as pipeline:
            ids = [verdict.id for verdict in with_progress(scan(pipeline, sources), len(sources))]
            with pipeline.database.begin() as connection:
                reporting.gather_files(connection, ids)
                page = report_page(
                    connection, ", ".join(Path(p).name for p in paths), paper_grouping
                )
    else:
        start, end = time_range(since, until)
        with opened(home) as database, database.begin() as connection:
            reporting.gather_range(connection, start, end)
            page = report_page(connection, f"{start:%F %R} to {end:%F %R} UTC", paper_grouping)
    write(out, page)


def write_transparency(since: str, until: str, out: Path) -> None:
    start, end = time_range(since, until)
    period = Period(start.astimezone(UTC), end.astimezone(UTC))
    with opened(this_home()) as database, database.begin() as connection:
        report = transparency.measure(connection, period)
    is_table = out.suffix.lower() == ".csv"
    write(out, transparency.as_csv(report) if is_table else transparency.as_html(report))
