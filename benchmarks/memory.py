"""The whole stack's memory while it drains a backlog."""

import tempfile
import time
from collections import Counter
from contextlib import closing, suppress

import psutil

from benchmarks import memes
from tests.harness import Stack


def megabytes(stack: Stack, parts: dict[str, int]) -> Counter[str]:
    """Proportional set size, which counts a shared page once. `up` includes the supervisor."""
    owners = {}
    for name, pid in {"up": stack.process.pid, **parts}.items():
        root = psutil.Process(pid)
        owners |= dict.fromkeys([root, *root.children(recursive=True)], name)
    sizes: Counter[str] = Counter()
    for process, name in owners.items():
        with suppress(psutil.NoSuchProcess):
            sizes[name] += process.memory_full_info().pss // 10**6
    return sizes


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--new", type=int, default=1, help="One in this many is new, not a repost.")
    options = parser.parse_args()
    memes.print_conditions(options)
    # These sets hold fewer memes than that. Trailing bytes make each one new to the pipeline.
    rows = memes.sample(options.data, ("metmeme", "harm_c"), 6_000, options.seed)
    with tempfile.TemporaryDirectory() as home, closing(Stack(home)) as stack:
        parts = {name: part["pid"] for name, part in stack.facts["parts"].items()}
        start = time.perf_counter()
        for number in range(options.count):
            own = number // options.new
            stack.send(str(number), rows[own % len(rows)]["image"].read_bytes() + b"%d" % own)
        for goal in range(options.count // 10, options.count + 1, options.count // 10):
            peak: Counter[str] = Counter()
            while (done := stack.metric("memesift_messages_total")) < goal or not peak:
                peak = max(peak, megabytes(stack, parts), key=Counter.total)
                time.sleep(5)
            elapsed = time.perf_counter() - start
            print(f"{done:6.0f} memes, {elapsed:4.0f} s: {peak.total()} MB", dict(peak), flush=True)


if __name__ == "__main__":
    main()
