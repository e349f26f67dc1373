"""Time posts of text alone, through the topic, `/v1/moderations` and a loaded `Judge`."""

import csv
import os
import random
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

import memesift
from benchmarks import memes
from benchmarks.heavy import console_client
from tests.harness import Stack

SETS = ("tweet_sentiment", "goemotions", "measuring_hate")


def real_texts(data: Path, count: int, seed: int) -> list[str]:
    """Draw distinct tweets and comments, the same number from each set."""
    rng, chosen = random.Random(seed), []
    for name in SETS:
        with (data / f"text/{name}.csv").open(encoding="utf-8", newline="") as file:
            distinct = sorted({row["text"] for row in csv.DictReader(file)})
        chosen += rng.sample(distinct, count // len(SETS))
    return rng.sample(chosen, len(chosen))


def rate_through_topic(stack: Stack, texts: Sequence[str]) -> float:
    start = time.perf_counter()
    ids = [f"text {start} {number}" for number in range(len(texts))]
    for number, (id_, text) in enumerate(zip(ids, texts, strict=True)):
        stack.send(id_, {"text": text, "author": f"author {number % 500}"})
    verdicts = stack.verdicts.wait(ids, seconds=600)
    assert all(each[0]["status"] == "ok" for each in verdicts.values())
    return len(texts) / (time.perf_counter() - start)


def print_waits(name: str, judge: Callable[[str], object], texts: Sequence[str]) -> None:
    waits = []
    for text in texts:
        time.sleep(0.05)
        start = time.perf_counter()
        judge(text)
        waits.append(1000 * (time.perf_counter() - start))
    median, p95 = np.percentile(waits[1:], (50, 95), method="higher")
    print(f"{name}: first {waits[0]:.0f} ms, median {median:.0f}, p95 {p95:.0f}", flush=True)


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("--count", type=int, default=3_000)
    options = parser.parse_args()
    memes.print_conditions(options)
    texts = real_texts(options.data, options.count + 600, options.seed)
    print(f"{np.mean([len(each) for each in texts]):.0f} characters a text")
    with tempfile.TemporaryDirectory() as home, closing(Stack(home)) as stack:
        rate_through_topic(stack, texts[:200])
        print(f"topic: {rate_through_topic(stack, texts[600:]):.0f} posts a second", flush=True)
        client = console_client(stack)

        def moderate(text: str) -> None:
            client.post("/v1/moderations", json={"input": text}).raise_for_status()

        print_waits("/v1/moderations", moderate, texts[200:400])
        os.environ["MEMESIFT_HOME"] = home
        with memesift.Judge() as judge:
            print_waits("Judge", lambda text: judge(text=text), texts[400:600])


if __name__ == "__main__":
    main()
