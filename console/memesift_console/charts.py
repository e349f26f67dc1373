"""What a chart over time shows. `static/charts.js` draws it on a page, and `report/` in a file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import cycle
from typing import Any, NamedTuple

EMOTIONS = ("joy", "surprise", "sadness", "fear", "disgust", "anger", "neutral")
# Okabe and Ito's palette, which people with colour blindness can tell apart.
_COLOURS = ("#e69f00", "#56b4e9", "#0072b2", "#cc79a7", "#009e73", "#d55e00", "#999999")
_FIXED = {"allow": "#56b4e9", "review": "#e69f00", "remove": "#d55e00"}
_FIXED |= {"hate": "#d55e00", "abuse": "#e69f00", "harm": "#0072b2"}
_FIXED |= {"Rule": "#0072b2", "Bank": "#56b4e9", "Moderator": "#d55e00", "Copy": "#e69f00"}
_FIXED |= dict(zip(EMOTIONS, _COLOURS, strict=True))

Values = Mapping[tuple[datetime, str], float]
"""Figures by the start of a step and the name of a series."""


class Series(NamedTuple):
    """One value for each step, and one for the whole period. A mean of nothing is None."""

    name: str
    colour: str
    values: list[float | None]
    overall: float | None


@dataclass(frozen=True)
class Chart:
    """Counts, which are drawn as stacked bars, or means, which are drawn as lines."""

    title: str
    unit: str
    times: list[datetime]
    step: timedelta
    series: list[Series]
    is_mean: bool = False

    @property
    def ticks(self) -> list[str]:
        if self.step < timedelta(days=1):
            return [f"{time.day} {time:%b %H:%M}" for time in self.times]
        year = " %Y" if self.times[-1] - self.times[0] > timedelta(days=300) else ""
        return [f"{time.day} {time:%b{year}}" for time in self.times]

    @property
    def total(self) -> float:
        return sum(each.overall or 0 for each in self.series)

    def total_at(self, nth: int) -> float:
        return sum(each.values[nth] or 0 for each in self.series)

    def written(self, value: float | None) -> str:
        return "–" if value is None else f"{value:.3f}" if self.is_mean else f"{value:,.0f}"

    def for_script(self) -> dict[str, Any]:
        series = [each._asdict() for each in self.series]
        return {"ticks": self.ticks, "unit": self.unit, "isMean": self.is_mean, "series": series}


def counts(title: str, values: Values, start: datetime, end: datetime, step: timedelta) -> Chart:
    """Chart counts of posts, in every step from `start` until just before `end`."""
    times, series = _steps(start, end, step), []
    for name, colour in _coloured(values).items():
        found = [values.get((time, name), 0) for time in times]
        series.append(Series(name, colour, [*found], sum(found)))
    return Chart(title, "Posts", times, step, series)


def means(
    title: str, sums: Values, sizes: Values, start: datetime, end: datetime, step: timedelta
) -> Chart:
    """Chart scores, each as its sum divided by the count of the posts that have it."""
    times, series = _steps(start, end, step), []
    for name, colour in _coloured(sizes).items():
        pairs = [(sums.get((time, name), 0), sizes.get((time, name), 0)) for time in times]
        found = [total / size if size else None for total, size in pairs]
        total, size = map(sum, zip(*pairs, strict=True))
        series.append(Series(name, colour, found, total / size if size else None))
    return Chart(title, "Mean score", times, step, series, is_mean=True)


def _steps(start: datetime, end: datetime, step: timedelta) -> list[datetime]:
    return [start + nth * step for nth in range(math.ceil((end - start) / step))]


def _coloured(values: Values) -> dict[str, str]:
    """Give each series its colour: first those with a fixed one, and then the rest by name."""
    names = {name for (_, name), value in values.items() if value}
    fixed = {name: colour for name, colour in _FIXED.items() if name in names}
    spare = cycle(_COLOURS[2:] + _COLOURS[:2])
    return fixed | dict(zip(sorted(names - fixed.keys()), spare, strict=False))
