"""Fill a store, and time group lookups, bank lookups and the stream on it."""

import re
import tempfile
import time
from contextlib import closing
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from sqlalchemy import select

from benchmarks import large_store, memes
from benchmarks.recorded import MANIFEST
from benchmarks.speed import topic_seconds
from benchmarks.timing import timed
from memesift_core.settings import Settings
from memesift_local.home import Home
from memesift_local.store import opened
from memesift_workers.domain.grouping.margins import Line
from memesift_workers.domain.grouping.matching import Member
from memesift_workers.ingest.group import find_match
from memesift_workers.moderation.banks import add_to_bank
from memesift_workers.moderation.rulebook import BankMatcher
from memesift_workers.store.database import Database, sql
from memesift_workers.store.tables import copy_groups
from tests.harness import Stack


def time_lookups(database: Database, seed: int) -> None:
    chance, found = np.random.default_rng(seed), []
    with database.begin() as connection:
        some = select(copy_groups).where(copy_groups.c.id % 500 == 1).order_by("id").limit(1_800)
        firsts = connection.execute(some).all()
    cases = cycle(firsts)

    def repost(with_new_words: bool = False) -> None:
        first = next(cases)
        caption = re.sub("(?<=[A-Z]{3})I", "l", first.caption, count=1)
        if with_new_words:
            caption = f"SOMETHING THAT NOBODY HAS SAID YET {caption[: len(caption) // 2]}"
        vector, template_vector = (
            large_store.perturbed(np.array(each), cosine, chance)
            for each, cosine in ((first.vector, 0.93), (first.template_vector, 0.8))
        )
        member = Member(
            "", [Line(caption)], False, first.fingerprint, vector, first.template, template_vector
        )
        with database.begin() as connection:
            match = find_match(connection, member, MANIFEST.thresholds, {})
        found.append(
            match.family == first.family if with_new_words else match.copy_group == first.id
        )

    for name, kind in (("a copy", False), ("a new caption in a family", True)):
        found.clear()
        timed(f"group lookup, {name}", partial(repost, kind), len(firsts), all_of_them=True)
        print(f"  it finds the one that the query was made from in {np.mean(found):.1%}")


def time_bank(database: Database, count: int, seed: int) -> None:
    chance = np.random.default_rng(seed)
    hashes = chance.integers(256, size=(count, 32), dtype=np.uint8)
    start = time.perf_counter()
    with database.begin() as connection:
        add_to_bank(connection, "benchmark", "large", dict.fromkeys(map(bytes, hashes)))
        middle = time.perf_counter()
        matcher = BankMatcher().refresh(connection)
        connection.rollback()
    print(
        f"bank of {count:,}: {middle - start:.0f} s to import, "
        f"{time.perf_counter() - middle:.1f} s to load"
    )
    asked = [bytes(each ^ np.packbits(chance.permutation(256) < 31)) for each in hashes[:2_000]]
    missed = []
    timed(
        "bank lookup, 31 bits away",
        lambda: missed.append(not matcher.match([asked.pop()])),
        len(asked),
        all_of_them=True,
    )
    print(f"  missed: {sum(missed)}")


def time_stream(home: Path, data: Path, seed: int) -> None:
    """With the real models. A second run on one store needs another seed, or it meets reposts."""
    rows = memes.sample(data, memes.CAPTIONED, 330, seed)
    pictures, seconds = [row["image"].read_bytes() for row in rows], []
    with tempfile.TemporaryDirectory() as empty:
        for folder in (empty, home):
            with closing(Stack(folder, retrain_hours=0)) as stack:
                topic_seconds(stack, f"first {seed} ", pictures[:30])
                seconds.append(topic_seconds(stack, f"timed {seed} ", pictures[30:]) / 300)
    print(f"the stream, ms a meme: {1000 * seconds[0]:.0f} if empty, {1000 * seconds[1]:.0f} here")


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("home", type=Path, help="It is kept, and filled only if it is empty.")
    parser.add_argument("--posts", type=int, default=1_000_000)
    options = parser.parse_args()
    memes.print_conditions(options)
    with opened(Home(Settings(home=options.home))) as database:
        with database.begin() as connection:
            empty = not sql(connection, "SELECT 1 FROM items LIMIT 1").first()
        if empty:
            large_store.fill(database, options.posts, options.data, options.seed)
        time_lookups(database, options.seed)
        time_bank(database, options.posts, options.seed)
    time_stream(options.home, options.data, options.seed)


if __name__ == "__main__":
    main()
