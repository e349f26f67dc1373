"""Time real workers, Kafka and Postgres on new memes, with the models' cost out or simulated."""

import re
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import stamina
from kafka import KafkaProducer, TopicPartition

from benchmarks import memes
from benchmarks.replay import ERA, Replay, original_of
from memesift_core.errors import Outage
from memesift_core.settings import Settings
from memesift_local import kafka
from memesift_local.home import Home
from memesift_local.store import opened
from memesift_workers.store.database import Database, sql
from memesift_workers.stream.brokers import Brokers
from tests.harness import environment, eventually

# So that 8 workers get as many each.
PARTITIONS = 24

_WARM_UP = 300
_SIZES = """SELECT relname, pg_total_relation_size(oid) FROM pg_class
    WHERE relkind = 'r' AND relnamespace = CAST('public' AS regnamespace) AND relname <> 'outbox'"""


@contextmanager
def broker(home: Home) -> Iterator[tuple[Brokers, psutil.Process]]:
    process = kafka.command(home).start(subprocess.DEVNULL, subprocess.DEVNULL)
    try:
        brokers = Brokers(home.settings)
        stamina.retry(on=Outage, attempts=None, timeout=60)(brokers.create_topics)()
        with closing(brokers.admin()) as admin:
            admin.create_partitions({brokers.incoming: PARTITIONS})
        yield brokers, psutil.Process(process.pid)
    finally:
        process.kill()


@contextmanager
def workers(
    count: int, home: Home, brokers: Brokers, options: Namespace
) -> Iterator[list[psutil.Process]]:
    settings = {"kafka": brokers.addresses[0], "database_url": home.settings.database_url}
    variables = environment(home.path, **settings) | {"OPENBLAS_NUM_THREADS": "1"}
    command = [
        sys.executable,
        "-m",
        "benchmarks.replay",
        str(options.data),
        str(options.model_ms / 1000),
    ]
    with (home.folder("logs") / "worker.log").open("w") as log, closing(brokers.admin()) as admin:
        started = [psutil.Popen(command, env=variables, stderr=log) for _ in range(count)]

        def all_joined() -> bool:
            assert all(each.poll() is None for each in started), Path(log.name).read_text()
            with suppress(Exception):  # the group is not there yet
                group = admin.describe_groups([brokers.group])[brokers.group]
                return group["group_state"] == "Stable" and len(group["members"]) == count
            return False

        try:
            eventually(all_joined, pause=0.5)
            yield started
        finally:
            for each in started:
                each.terminate()
            psutil.wait_procs(started)


@contextmanager
def backlog(brokers: Brokers, replay: Replay, numbers: range) -> Iterator[None]:
    """Leaving the block commits the messages, all at once, and waits for their verdicts."""
    options = {"transactional_id": "benchmark", "transaction_timeout_ms": 600_000}
    producer = KafkaProducer(bootstrap_servers=brokers.addresses, batch_size=2**19, **options)
    with closing(producer), closing(brokers.consumer()) as consumer:
        parts = [
            TopicPartition(brokers.verdicts, n)
            for n in consumer.partitions_for_topic(brokers.verdicts)
        ]
        last = sum(consumer.end_offsets(parts).values()) + len(numbers)
        producer.init_transactions()
        producer.begin_transaction()
        for number in numbers:
            producer.send(
                brokers.incoming,
                replay.picture(number),
                b"%d" % number,
                partition=number % PARTITIONS,
            )
        producer.flush()
        yield
        producer.commit_transaction()
        eventually(lambda: sum(consumer.end_offsets(parts).values()) >= last, 3_600, 0.1)


def processor_seconds(processes: Sequence[psutil.Process]) -> float:
    total = 0.0
    for each in (own for parent in processes for own in (parent, *parent.children())):
        with suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total


def step_seconds(home: Home) -> Counter[str]:
    """Summed over the workers, whose log names their metrics."""
    seconds: Counter[str] = Counter()
    for url in re.findall(r"http\S+/metrics", (home.path / "logs/worker.log").read_text()):
        page = httpx.get(url, trust_env=False).text
        for step, value in re.findall(r'step_seconds_sum{step="(\w+)"} (\S+)', page):
            seconds[step] += float(value)
    return seconds


def pruned(database: Database) -> int:
    with database.begin() as connection:
        return sql(connection, "SELECT count(*) FROM items WHERE origin = 'pruned'").scalar_one()


def copies_that_met(database: Database, numbers: range) -> float:
    with database.begin() as connection:
        stored = "SELECT id, copy_group FROM memes WHERE id = ANY(:ids) AND status = 'ok'"
        rows = sql(connection, stored, ids=list(map(str, numbers)))
        groups = {int(id_): group for id_, group in rows}
    assert len(groups) == len(numbers), "some memes are not stored"
    met = [groups[n] == groups[original_of(n)] for n in numbers if original_of(n) != n]
    return sum(met) / len(met)


def gauges(home: Home, database: Database, parts: Mapping[str, Sequence[psutil.Process]]) -> dict:
    with database.begin() as connection:
        stored = dict(sql(connection, _SIZES).all())
    return {
        "processor ms": {name: 1000 * processor_seconds(own) for name, own in parts.items()},
        "ms in steps": {name: 1000 * own for name, own in step_seconds(home).items()},
        "kB stored": {name: size / 1000 for name, size in stored.items()},
    }


def measure(
    home: Home, brokers: Brokers, java: psutil.Process, count: int, options: Namespace
) -> None:
    replay = Replay(options.data)
    with opened(home) as database, workers(count, home, brokers, options) as started:
        with database.begin() as connection:
            first = sql(connection, "SELECT count(*) FROM items").scalar_one() * ERA
        everything = range(first, first + (_WARM_UP + options.count) * count)
        numbers = everything[_WARM_UP * count :]
        pid = (home.path / "postgres/postmaster.pid").read_text().split()[0]
        parts = {"workers": started, "Postgres": [psutil.Process(int(pid))], "Kafka": [java]}
        with backlog(brokers, replay, everything[: -len(numbers)]):
            pass
        with backlog(brokers, replay, numbers):
            gone, before = pruned(database), gauges(home, database, parts)
            start = time.perf_counter()
        seconds = time.perf_counter() - start
        print(f"{count} workers: {len(numbers) / seconds:.0f} memes a second. For each meme:")
        for kind, after in gauges(home, database, parts).items():
            shares = {k: round((v - before[kind][k]) / len(numbers), 2) for k, v in after.items()}
            print(f"  {kind}:", {name: share for name, share in shares.items() if share})
        if gone := pruned(database) - gone:
            print(f"  posts pruned meanwhile: {gone / seconds:.0f} a second")
        met = copies_that_met(database, everything)
        print(f"  copies that met their originals: {met:.1%}", flush=True)


def main() -> None:
    parser = memes.parser(__doc__)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--count", type=int, default=5_000, help="Memes for each worker.")
    parser.add_argument("--model-ms", type=float, default=0, help="A worker's sleep for a meme.")
    parser.add_argument("--home", type=Path, help="A store to add to. Default: an empty one.")
    options = parser.parse_args()
    memes.print_conditions(options)
    with tempfile.TemporaryDirectory() as folder, broker(Home(Settings(home=folder))) as kafka_:
        for run, count in enumerate(options.workers):
            measure(Home(Settings(home=options.home or f"{folder}/{run}")), *kafka_, count, options)


if __name__ == "__main__":
    main()
