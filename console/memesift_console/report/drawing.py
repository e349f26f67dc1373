"""Draw a chart with Matplotlib, for a file that runs no script."""

import base64
import io

from memesift_console.charts import Chart

_MOST_TICKS = 7


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def drawn(chart: Chart) -> str:
    """Return a chart of counts as the data URL of an SVG picture."""
    from matplotlib.figure import Figure  # slow to import, and the console seldom needs it
    from matplotlib.ticker import MaxNLocator, StrMethodFormatter

    figure = Figure((9, 3), layout="constrained")
    axes, places = figure.subplots(), range(len(chart.times))
    level = [0.0] * len(places)
    for series in chart.series:
        heights = [each or 0 for each in series.values]
        axes.bar(places, heights, bottom=level, color=series.colour, zorder=2)
        level = [sum(pair) for pair in zip(level, heights, strict=True)]
    every = 1 + (len(places) - 1) // _MOST_TICKS
    axes.set_xticks(places[::every], chart.ticks[::every])
    axes.set(xlabel="Time (UTC)", ylabel=chart.unit, ylim=(0, 1.05 * max(*level, 1)))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.grid(axis="y", color="#e3e6ec")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    return data_url("svg+xml", file.getvalue())
