"""Time distinct memes through the baselines, `scan` and the topic; then reposts and latency."""

import multiprocessing
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks import memes
from memesift_workers.metrics import STEPS
from tests.harness import Stack, scan


def baselines(files: Sequence[Path]) -> dict[str, float]:
    from benchmarks.baselines import seconds_per_meme

    return seconds_per_meme(files)


def scan_seconds(files: Sequence[Path]) -> float:
    """The whole command, in an empty home."""
    with tempfile.TemporaryDirectory() as home:
        start = time.perf_counter()
        verdicts = scan(home, *files)
        seconds = time.perf_counter() - start
    assert [verdict["status"] for verdict in verdicts.values()] == ["ok"] * len(files)
    return seconds


def topic_seconds(stack: Stack, prefix: str, pictures: Sequence[bytes]) -> float:
    """From the first message produced to the last verdict consumed."""
    ids = [f"{prefix}{number}" for number in range(len(pictures))]
    start = time.perf_counter()
    for id_, picture in zip(ids, pictures, strict=True):
        stack.send(id_, picture)
    verdicts = stack.verdicts.wait(ids, seconds=3600)
    seconds = time.perf_counter() - start
    assert all([each["status"] for each in own] == ["ok"] for own in verdicts.values())
    assert stack.sql("SELECT count(*) FROM memes WHERE id = ANY(%s)", ids) == [{"count": len(ids)}]
    return seconds


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["metmeme"])
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--reposts", type=int, default=10_000)
    parser.add_argument("--singles", type=int, default=60)
    parser.add_argument("--no-baselines", action="store_true")
    options = parser.parse_args()
    memes.print_conditions(options)
    rows = memes.sample(options.data, options.sets, options.count + options.singles, options.seed)
    files = [row["image"] for row in rows[: options.count]]
    pictures = [row["image"].read_bytes() for row in rows]
    distinct, singles = pictures[: len(files)], pictures[len(files) :]

    others: dict[str, float] = {}
    if not options.no_baselines:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            others = process.submit(baselines, files).result()
        print("baselines, ms a meme:", {name: round(1000 * s) for name, s in others.items()})

    def report(name: str, seconds: float) -> None:
        ratios = [f"{others[p] / seconds:.1f}x {p}" for p in ("assembled", "papers") if others]
        print(
            f"{name}: {1000 * seconds:.0f} ms a meme, {1 / seconds:.1f} a second", *ratios, sep=", "
        )

    scan_seconds(files[:1])  # fills the caches
    one, many = np.median([scan_seconds([file]) for file in files[:3]]), scan_seconds(files)
    print(f"scan of one file: {one:.1f} s")
    report("scan, with its start-up", many / len(files))
    report("scan, once started", (many - one) / (len(files) - 1))

    with tempfile.TemporaryDirectory() as home:
        start = time.perf_counter()
        with closing(Stack(home)) as stack:
            print(f"up is ready: {time.perf_counter() - start:.0f} s")
            report("topic", topic_seconds(stack, "distinct", distinct) / len(files))
            spent = {step: stack.metric("memesift_step_seconds_sum", step=step) for step in STEPS}
            print("  ms a meme:", {k: round(1000 * s / len(files), 1) for k, s in spent.items()})
            counters = ("memesift_messages_total", "memesift_verdicts_total")
            print("  counters:", {name: stack.metric(name) for name in counters})

            waits = [topic_seconds(stack, f"single{n}-", [each]) for n, each in enumerate(singles)]
            print(
                "one meme, idle: median {:.2f} s, p95 {:.2f} s".format(
                    *np.percentile(waits, [50, 95])
                )
            )
            reposts = [distinct[number % len(distinct)] for number in range(options.reposts)]
            print(f"reposts: {len(reposts) / topic_seconds(stack, 'repost', reposts):.0f} a second")


if __name__ == "__main__":
    main()
