"""Lay out bar charts over time, which the `chart` macro draws as SVG."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

EMOTIONS = ("joy", "surprise", "sadness", "fear", "disgust", "anger", "neutral")
# Okabe and Ito's palette, which people with colour blindness can tell apart.
_COLOURS = ("#e69f00", "#56b4e9", "#0072b2", "#cc79a7", "#009e73", "#d55e00", "#999999")
_FIXED = {"allow": "#56b4e9", "review": "#e69f00", "remove": "#d55e00"}
_FIXED |= dict(zip(EMOTIONS, _COLOURS, strict=True))


class Bar(NamedTuple):
    """One bar of a chart. Its position and size are percentages of the plot."""

    x: float
    y: float
    width: float
    height: float
    colour: str
    title: str


@dataclass(frozen=True)
class Chart:
    """A chart's bars, legend and axis labels, ready to draw."""

    title: str
    bars: list[Bar]
    legend: dict[str, str]
    top: str
    first: str
    last: str


def over_time(
    title: str,
    values: Mapping[tuple[datetime, str], float],
    start: datetime,
    end: datetime,
    step: timedelta,
    stacked: bool = True,
) -> Chart:
    """Lay out a bar chart from `values`, which are keyed by a step's start and a series name.

    The series of one step are stacked, or stand side by side if `stacked` is false.
    """
    steps = (end - start) // step + 1
    names = _in_order({name for _, name in values})
    legend = {
        name: _FIXED.get(name, _COLOURS[(2 * n + 2) % len(_COLOURS)])
        for n, name in enumerate(names)
    }
    totals: Counter[datetime] = Counter()
    for (time, _), value in values.items():
        totals[time] += value  # type: ignore[assignment]
    top = _round_up(max((totals if stacked else values).values(), default=0))
    stamp = "%Y-%m-%d" if step >= timedelta(days=1) else "%m-%d %H:%M"
    bars, slot = [], 100 / steps
    for time in sorted(totals):
        level, left = 0.0, ((time - start) // step + 0.1) * slot
        for place, name in enumerate(names):
            if value := values.get((time, name), 0):
                height, width = 100 * value / top, 0.8 * slot / (1 if stacked else len(names))
                level = level * stacked + height
                x, hint = (
                    left + width * place * (not stacked),
                    f"{time:{stamp}}, {name}: {value:,.6g}",
                )
                bars.append(
                    Bar(
                        round(x, 2),
                        round(100 - level, 2),
                        round(width, 2),
                        round(height, 2),
                        legend[name],
                        hint,
                    )
                )
    return Chart(title, bars, legend, f"{top:,.10g}", f"{start:{stamp}}", f"{end:{stamp}} UTC")


def _in_order(names: Iterable[str]) -> list[str]:
    """Sort series names: those with a fixed colour first, and the rest alphabetically."""
    known = list(_FIXED)
    return sorted(
        names, key=lambda name: (known.index(name) if name in known else len(known), name)
    )


def _round_up(value: float) -> float:
    """Round the top of an axis up to 1, 2, 3 or 5 times a power of ten."""
    unit = 10 ** math.floor(math.log10(value)) if value > 0 else 1
    return next(times * unit for times in (1, 2, 3, 5, 10) if times * unit >= value)
