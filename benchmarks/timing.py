"""Time a call, and print the result."""

import time
from collections.abc import Callable

import numpy as np

_ENOUGH_SECONDS = 3


def timed(
    name: str, work: Callable[[], object], times: int = 30, all_of_them: bool = False
) -> None:
    """Print the median and p95 time of `work`. Slow work is repeated less, unless `all_of_them`."""
    seconds: list[float] = []
    while len(seconds) < times and (all_of_them or sum(seconds) < _ENOUGH_SECONDS):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    median, p95 = 1000 * np.percentile(seconds, (50, 95))
    print(f"{median:9,.1f} ms, p95 {p95:9,.1f}, of {len(seconds):4}: {name}", flush=True)
