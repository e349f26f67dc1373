"""On a large store: group and bank lookups, the backtest, pages, API routes and views."""

import json
import random
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import cycle
from pathlib import Path

import httpx
import numpy as np
from sqlalchemy import select

from benchmarks import large_store, memes
from benchmarks.retrain import BUNDLE, workbench
from memesift.connect import opened
from memesift_local import probes
from memesift_local.home import Home
from memesift_models.adjustments import columns
from memesift_models.analysis import name_scores
from memesift_trainer.rows import read_rows
from memesift_workers.grouping.margins import Line
from memesift_workers.grouping.matching import Member
from memesift_workers.policy.files import load_policy
from memesift_workers.settings import DEFAULT_POLICY, Settings
from memesift_workers.store import banks, groups, items, users
from memesift_workers.store.backtest import backtest
from memesift_workers.store.database import Database, sql
from memesift_workers.store.tables import copy_groups
from tests.harness import COMMAND, environment, eventually

DOCS = Path(__file__).parents[1] / "docs"
WORDS = ("cat", "when you", "pizza party", "teacher", "xylophone", "don't", '"my mom"', "the")


def timed(name: str, work: Callable[[], object], times: int = 40) -> None:
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    median, p95 = 1000 * np.percentile(seconds, (50, 95))
    print(f"{name}: median {median:.1f} ms, p95 {p95:.1f} ms", flush=True)


def real_memes(data: Path) -> tuple[list[Member], list[str]]:
    bench, rows = workbench(), read_rows(data / "metmeme/labels.csv")
    seen = bench.picture_rows(rows).float()
    outputs = bench.network.heads(seen, bench.text_rows([row.text for row in rows]).float()).numpy()
    pictures = seen[:, : bench.network.picture.parts[0]].numpy()
    width = max(each.stop for each in columns(BUNDLE.manifest.heads).values())
    names = (BUNDLE.manifest.encoders.fingerprint, BUNDLE.manifest.template_name)
    members = [
        Member("", [], False, names[0], p, names[1], o[width:])
        for p, o in zip(pictures, outputs, strict=True)
    ]
    return members, [
        json.dumps(name_scores(BUNDLE.manifest.heads, row[:width])[0]) for row in outputs[:200]
    ]


def time_lookups(database: Database, seed: int) -> None:
    chance, found = np.random.default_rng(seed), []
    with database.begin() as connection:
        firsts = connection.execute(select(copy_groups).where(copy_groups.c.id % 500 == 1)).all()
    cases = cycle(firsts)

    def repost(with_new_words: bool = False) -> None:
        first = next(cases)
        caption = re.sub("(?<=[A-Z]{3})I", "l", first.caption, count=1)
        if with_new_words:
            caption = f"SOMETHING THAT NOBODY HAS SAID YET {caption[: len(caption) // 2]}"
        vector, looks = (
            large_store.perturbed(np.array(each), cosine, chance)
            for each, cosine in ((first.vector, 0.93), (first.template_vector, 0.8))
        )
        member = Member(
            "", [Line(caption)], False, first.fingerprint, vector, first.template, looks
        )
        with database.begin() as connection:
            match = groups.look_up(connection, member, BUNDLE.manifest, {})
        found.append(
            match.family == first.family if with_new_words else match.copy_group == first.id
        )

    for name, kind in (("a copy", False), ("a new caption in a family", True)):
        found.clear()
        timed(f"group lookup, {name}", partial(repost, kind), len(firsts))
        print(f"  it finds the one that the query was made from in {np.mean(found):.1%}")


def time_bank(database: Database, count: int, seed: int) -> None:
    chance = np.random.default_rng(seed)
    hashes = chance.integers(256, size=(count, 32), dtype=np.uint8)
    start = time.perf_counter()
    with database.begin() as connection:
        banks.add(connection, "large", dict.fromkeys(map(bytes, hashes)))
    middle = time.perf_counter()
    with database.begin() as connection:
        matcher = banks.Matcher().refresh(connection)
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
    )
    print(f"  missed: {sum(missed)}")


def time_console(home: Home, database: Database, posts: int) -> None:
    with database.begin() as connection:
        users.add(connection, name := f"timer-{time.time_ns()}", "admin")
        headers = {"Authorization": f"Bearer {users.issue(connection, name, 'api')}"}

    def any_post() -> str:
        return f"/memes/{items.key_of(f'stored-{random.randrange(posts // 10) * 10 + 1}').hex()}"

    addresses: dict[str, Callable[[], str]] = {
        **{
            each: partial(str, each)
            for each in ("/", "/?reason=hate", "/?reason=reported", "/?emotion=fear")
        },
        "/?channel=": lambda: f"/?channel=channel-{random.randrange(997)}",
        "a meme": any_post,
        "a meme of the wave": lambda: f"/memes/{items.key_of('stored-10').hex()}",
        "/search?q=": lambda: f"/search?q={random.choice(WORDS)}",
        **{
            each: partial(str, each)
            for each in ("/trends", "/trends?days=30", "/banks", "/policy", "/log")
        },
        "/api/queue": partial(str, "/api/queue"),
        "/api/verdicts": lambda: f"/api/verdicts?after={random.randrange(posts // 20)}",
        "/api/reach, the wave": partial(str, "/api/reach?id=stored-10&scope=everywhere"),
        "/api/reach, the wave in a channel": partial(str, "/api/reach?id=stored-10&scope=channel"),
    }
    server = subprocess.Popen(
        [*COMMAND, "console"], env=environment(home.path), stdout=subprocess.DEVNULL
    )
    try:
        eventually(lambda: probes.check("console", home.settings))
        with httpx.Client(
            base_url=probes.console_url(home.settings), headers=headers, trust_env=False, timeout=60
        ) as client:
            for name, address in addresses.items():
                timed(name, lambda address=address: client.get(address()).raise_for_status())

            def decide() -> None:
                card = client.get("/api/queue?limit=2").json()[1]
                client.post(
                    "/api/decide", json={"id": card["id"], "action": "allow", "scope": "everywhere"}
                ).raise_for_status()

            timed("/api/queue and /api/decide", decide)
    finally:
        server.terminate()


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("--posts", type=int, default=1_000_000)
    parser.add_argument(
        "--home", type=Path, help="Keep the store here, and time one that is filled already."
    )
    options = parser.parse_args()
    memes.print_conditions(options)
    random.seed(options.seed)
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Settings(home=options.home or folder))
        with opened(home) as database:
            with database.begin() as connection:
                empty = not sql(connection, "SELECT 1 FROM items LIMIT 1").first()
            if empty:
                large_store.fill(
                    home.settings.database_url,
                    options.posts,
                    *real_memes(options.data),
                    options.data,
                    options.seed,
                )
            time_lookups(database, options.seed)
            time_console(home, database, options.posts)
            queries = re.search("```sql\n(.*?)```", (DOCS / "sql.md").read_text(), re.DOTALL)[1]
            for query in filter(None, map(str.strip, queries.split(";"))):
                with database.begin() as connection:
                    timed(
                        query.partition("\n")[0],
                        lambda query=query: connection.exec_driver_sql(
                            query.replace("%", "%%")
                        ).all(),
                        10,
                    )
            now = datetime.now(UTC)
            with database.begin() as connection:
                replayed = backtest(
                    connection, load_policy(DEFAULT_POLICY), now - timedelta(30), now, 50_000
                )
            print(
                f"backtest: {replayed.memes / (datetime.now(UTC) - now).total_seconds() * 60:,.0f} "
                "memes a minute"
            )
            time_bank(database, options.posts, options.seed)


if __name__ == "__main__":
    main()
