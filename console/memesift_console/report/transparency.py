"""The transparency report: a period's notices, removals and appeals, and how long they took."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, Row

from memesift_console import charts
from memesift_console.period import Period
from memesift_console.report.file import render_file
from memesift_core.table_file import as_cell
from memesift_workers.store.queries import transparency as queries

# Each source of a verdict, as the report names it.
SOURCES = {"policy": "Rule", "bank": "Bank", "moderator": "Moderator", "group": "Copy"}
_AUTOMATED = ("policy", "bank")


@dataclass(frozen=True)
class Transparency:
    period: Period
    posts: int
    notices: Row
    appeals: Row
    decisions: Row
    removals: dict[str, Counter[str]]
    """For each category, commonest first, the removals by each source."""
    restored: int
    time_to_removal: timedelta | None
    chart: charts.Chart

    @property
    def by_source(self) -> Counter[str]:
        return sum(self.removals.values(), Counter())

    @property
    def automated(self) -> int:
        return sum(self.by_source[source] for source in _AUTOMATED)

    @property
    def by_people(self) -> int:
        """Count the posts that a moderator removed, and the copies that their decisions reached."""
        return self.by_source.total() - self.automated


def measure(connection: Connection, period: Period) -> Transparency:
    start, end = period.start, period.end
    removals: dict[str, Counter[str]] = {}
    over_time, restored = Counter[tuple[datetime, str]](), 0
    for row in queries.changes(connection, start, end, period.step):
        if row.change == "restored":
            restored += row.posts
        else:
            removals.setdefault(row.category, Counter())[row.source] += row.posts
            over_time[row.start, SOURCES[row.source]] += row.posts
    return Transparency(
        period=period,
        posts=queries.posts(connection, start, end),
        notices=queries.reports(connection, "report", start, end),
        appeals=queries.reports(connection, "appeal", start, end),
        decisions=queries.decisions(connection, start, end),
        removals=dict(sorted(removals.items(), key=lambda each: (-each[1].total(), each[0]))),
        restored=restored,
        time_to_removal=queries.time_to_removal(connection, start, end),
        chart=charts.counts("Removals by source", over_time, start, end, period.step),
    )


def as_html(report: Transparency) -> str:
    return render_file("transparency_file", report=report, sources=SOURCES)


def as_csv(report: Transparency) -> str:
    """Return one figure a row. The byte order mark makes Excel read the file as UTF-8."""
    writer = csv.writer(file := io.StringIO())
    writer.writerow(["figure", "category", "source", "value"])
    for name, value in _figures(report):
        seconds = round(value.total_seconds(), 3) if isinstance(value, timedelta) else value
        writer.writerow([name, "", "", seconds])
    for category, sources in report.removals.items():
        for source, count in sorted(sources.items()):
            writer.writerow(["removals_by_category", as_cell(category), source, count])
    return f"\ufeff{file.getvalue()}"


def _figures(report: Transparency) -> Iterator[tuple[str, object]]:
    yield "since", report.period.start.isoformat(timespec="seconds")
    yield "until", report.period.end.isoformat(timespec="seconds")
    yield "posts", report.posts
    for name, row, if_removed, if_allowed in (
        ("notices", report.notices, "removed", "allowed"),
        ("appeals", report.appeals, "refused", "granted"),
    ):
        yield name, row.received
        yield f"{name}_{if_removed}", row.removed
        yield f"{name}_{if_allowed}", row.allowed
        yield f"{name}_unanswered", row.unanswered
        yield f"{name}_median_seconds", row.median
    yield "removals", report.by_source.total()
    yield "removals_automated", report.automated
    yield "removals_by_people", report.by_people
    yield "removals_median_seconds", report.time_to_removal
    yield "restored", report.restored
    yield "decisions_to_remove", report.decisions.removals
    yield "decisions_to_allow", report.decisions.allows
    yield "decisions_undone", report.decisions.undone
