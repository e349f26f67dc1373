"""Time a long word list: its import, the search of a large store, and the stream beside both.

The posts are real comments, judged with the tests' stand-ins for the models.
"""

import csv
import itertools
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks import memes
from benchmarks.facts import rare_terms
from memesift_core.errors import UserError
from memesift_core.settings import Settings
from memesift_local.home import Home
from memesift_local.store import opened
from memesift_workers.moderation.list_files import read_list
from memesift_workers.moderation.list_search import search_page
from memesift_workers.moderation.word_lists import add_to_list
from tests.site import Site

_BATCH, _ROUNDS = 64, 30
_COPY = """
    INSERT INTO items SELECT copy.* FROM items, generate_series(1, :times) AS n,
        jsonb_populate_record(items, jsonb_build_object(
            'key', sha256(key || int4send(n)), 'id', id || '-' || n)) AS copy"""


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("--terms", type=int, default=50_000)
    parser.add_argument("--posts", type=int, default=100_000)
    options = parser.parse_args()
    memes.print_conditions(options)
    with (options.data / "text/goemotions.csv").open(encoding="utf-8", newline="") as file:
        texts = enumerate(itertools.cycle([row["text"] for row in csv.DictReader(file)]))
    file_of_terms = "\n".join(rare_terms(options.terms, options.seed)).encode()

    def stream(name: str, goes_on: Callable[[int], bool] = lambda done: done < _ROUNDS) -> None:
        times = []
        while goes_on(len(times)):
            batch = itertools.islice(texts, _BATCH)
            records = [site.record(str(number), {"text": text}) for number, text in batch]
            start = time.perf_counter(), time.thread_time()
            site.deliver(*records)
            times.append(np.subtract((time.perf_counter(), time.thread_time()), start))
        real, processor = 1000 * np.array(times).T
        print(
            f"{name}: {np.median(processor) / _BATCH:.2f} processor ms a post; a batch takes "
            f"{np.median(real):.0f} ms, and the slowest of {len(real)} took {real.max():.0f}"
        )

    def change() -> None:
        start = time.perf_counter()
        site.call(add_to_list, "ann", "rare", read_list(file_of_terms, "rare.txt").terms)
        print(f"import: {time.perf_counter() - start:.1f} s")
        start, processor = time.perf_counter(), time.thread_time()
        while site.call(search_page, site.rulebook):
            pass
        print(
            f"search: {time.perf_counter() - start:.0f} s, "
            f"and {time.thread_time() - processor:.1f} processor s"
        )

    with tempfile.TemporaryDirectory() as home, opened(Home(Settings(home=Path(home)))) as database:
        site = Site(database)
        site.drains = False
        site.apply_policy("[rules.listed]\nwhen = 'size(lists) > 0'")
        stream("a new store")
        site.sql(f"{_COPY}; ANALYZE items", times=options.posts // (_BATCH * _ROUNDS))
        print(f"{site.column('SELECT count(*) FROM memes')[0]:,} posts are stored")
        stream("no list")
        (changing := threading.Thread(target=change)).start()
        stream("during the change", lambda _: changing.is_alive())
        stream(f"{options.terms:,} terms")

    too_long, start = file_of_terms * (1_000_000 // options.terms), time.perf_counter()
    with suppress(UserError):
        read_list(too_long, "long.txt")
    print(f"refusing a million terms: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
