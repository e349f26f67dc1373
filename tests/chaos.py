"""Send mixed messages through two workers while things go wrong, then count what is lost.

python -m tests.chaos SEED...
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path

import psutil
from kafka import KafkaProducer
from PIL import Image

from memesift_workers.stream.brokers import PARTITIONS
from tests.bare_stream import segment
from tests.harness import COMMAND, Stack, environment, eventually
from tests.pictures import b64, encode, note, scenery

PARTS = ("worker", "second worker", "relay", "torchserve", "postgres", "kafka")
FAULTS = [(how, part) for part in PARTS for how in ("kill", "freeze")]
FAULTS += [("truncate", "kafka"), ("make read-only", "postgres")]
HEAVY_ITEMS = 4
COMPARED = ("revision", "status", "action", "caption", "image_sha256", "copy_group")


class Chaos:
    def __init__(self, stack, seed):
        self.stack, self.chance, self.name = stack, random.Random(seed), f"chaos {seed}"
        self.pictures, self.expected, self.deleted = [], {}, set()
        self.pinned, self.heavy_count = set(), 0
        self.recoveries = defaultdict(list)
        self.clock = time.time_ns() // 10**6
        self.second = None
        self.producer = self.new_producer()

    def new_producer(self):
        """The platform's own part: it keeps trying, in order, while Kafka is away."""
        brokers = self.stack.facts["kafka"]
        return KafkaProducer(
            bootstrap_servers=brokers, enable_idempotence=True, max_request_size=2**25
        )

    def run(self, messages, faults, heavy_items=0):
        heavy_rounds = self.chance.choices(range(len(faults)), k=heavy_items)
        try:
            for number, (how, part) in enumerate(self.chance.sample(faults, len(faults))):
                self.keep_second_worker()
                kinds = [None] * -(-messages // len(faults))
                for _ in range(heavy_rounds.count(number)):
                    kinds.insert(self.chance.randrange(len(kinds)), "heavy")
                receipts = [self.send_one(kind) for kind in kinds]
                receipts[len(receipts) // 2].get(120)
                time.sleep(self.chance.uniform(0, 0.7))
                self.strike(how, part)
                start = time.monotonic()
                for receipt in receipts:
                    receipt.get(120)
                self.probe()
                self.recoveries[f"{how} {part}"].append(time.monotonic() - start)
            self.check()
        finally:
            self.producer.close(timeout=1)
            if self.second:
                self.second.terminate()
                self.second.wait(30)

    def send_one(self, kind=None, **options):
        chance, live = self.chance, list(self.expected.keys() - self.deleted - self.pinned)
        shares = {"new": 3, "repost": 69, "edit": 12, "delete": 10, "junk": 6}
        kind = kind or chance.choices(list(shares), list(shares.values()))[0]
        id_ = f"{self.name} {len(self.expected)}"
        if kind in ("edit", "delete") and live:
            id_ = chance.choice(sorted(live))
        if kind == "new" or not self.pictures:
            drawn = scenery(chance.random(), f"MEME {len(self.pictures)}").resize((200, 200))
            self.pictures.append(b64(encode(drawn, "JPEG")))
        self.clock += 1
        picture = self.pictures[-1] if kind == "new" else chance.choice(self.pictures)
        if kind == "heavy":
            picture = b64(self.heavy_picture())
        text = chance.choice([None, None, None, "hello", "see this"])
        value, self.expected[id_] = (
            {"image_base64": picture, "text": text, "meta": self.clock},
            ("ok", self.clock),
        )
        if kind in ("repost", "edit") and (form := chance.random()) < 0.1:
            del value["image_base64"]
            value["text"] = "the same few words that a whole wave of accounts keeps posting"
            if form < 0.05:
                value["images"] = [{"base64": chance.choice(self.pictures)} for _ in range(3)]
            elif kind == "edit":  # the post may have been junk, whose error an edit would keep
                value["images"] = []
        if kind == "delete":
            value, self.expected[id_] = (
                chance.choice([None, {"event": "delete"}]),
                ("deleted", None),
            )
            self.deleted.add(id_)
        elif kind == "junk":
            value, self.expected[id_] = (
                chance.choice([b"{oops", chance.randbytes(99), b""]),
                ("rejected", None),
            )
        value = json.dumps(value).encode() if isinstance(value, dict) else value
        options["timestamp_ms"] = self.clock
        return self.producer.send("memes.incoming", value, id_.encode(), **options)

    def heavy_picture(self):
        """A GIF of 200 frames or a screenshot of 29,000 rows, by turns. No two are the same."""
        self.heavy_count += 1
        name = f"{self.name} {self.heavy_count}".upper()
        if self.heavy_count % 2:
            first, *rest = (note(f"{name} FRAME {number}", mode="L") for number in range(200))
            return encode(first, "GIF", save_all=True, append_images=rest, duration=100)
        page = Image.new("L", (1080, 29_000), "white")
        for top in range(0, page.height, 200):
            page.paste(note(f"{name} LINE {top}", mode="L"), (0, top))
        return encode(page)

    def keep_second_worker(self):
        if self.second is None or self.second.poll() is not None:
            variables, quiet = environment(self.stack.home, threads=1), subprocess.DEVNULL
            self.second = subprocess.Popen([*COMMAND, "worker"], env=variables, stderr=quiet)
        eventually(lambda: len(self.members()) == 2)

    def members(self):
        with suppress(Exception):  # Kafka may be on its way back
            return self.stack.group_members()
        return []

    def strike(self, how, part):
        if how == "truncate":
            self.truncate_logs()
        elif how == "make read-only":
            self.make_read_only()
        else:
            self.kill_or_freeze(how, part)

    def truncate_logs(self):
        """Cut judged and committed messages off some logs, then refill some behind the workers."""
        self.producer.flush()
        cut = self.chance.sample(range(PARTITIONS), 4)
        files = [segment(Path(self.stack.home), number) for number in cut]
        sizes = [file.stat().st_size for file in files]
        lost = self.send_to(dict.fromkeys(cut, 6))
        self.probe()
        self.stack.wait_until_committed()
        workers = [self.processes(part)[0] for part in PARTS[:2]]
        broker = self.processes("kafka")[0]
        for process in (*workers, broker):
            process.suspend()
        for file, size in zip(files, sizes, strict=True):
            os.truncate(file, size)
        broker.kill()
        self.producer.close(timeout=0)  # its sequence numbers went with the logs' ends
        eventually(lambda: self.stack.status()["parts"]["kafka"]["working"])
        self.producer = self.new_producer()
        new = self.send_to(dict(zip(cut, (1, 3, 9, 20), strict=True)))
        for worker in workers:
            worker.resume()
        assert {number for number, _ in lost & new} == set(cut), "a log was not cut"

    def send_to(self, counts):
        """Send so many posts to each partition, and return their positions. None is edited."""
        positions = set()
        for number, count in counts.items():
            for _ in range(count):
                positions.add((number, self.send_one("repost", partition=number).get(120).offset))
                self.pinned.add(next(reversed(self.expected)))
        return positions

    def make_read_only(self):
        """As in a failover: the connections break, and the new ones are read-only for good."""
        change = "ALTER DATABASE memesift SET default_transaction_read_only ="
        self.stack.sql(f"{change} on")
        self.stack.sql("""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE datname = current_database() AND pid <> pg_backend_pid()""")
        for _ in range(PARTITIONS):
            self.send_one()
        time.sleep(self.chance.uniform(3, 10))
        self.stack.sql(f"BEGIN READ WRITE; {change} off; COMMIT")

    def kill_or_freeze(self, how, part):
        victims = self.relay() if part == "relay" else self.processes(part)
        for victim in victims if how == "freeze" else victims[:1]:
            with suppress(psutil.NoSuchProcess):
                victim.suspend() if how == "freeze" else victim.kill()
        if how == "freeze":
            time.sleep(self.chance.uniform(2, 14))  # some outlast the consumer's session
            for victim in victims:
                with suppress(psutil.NoSuchProcess):
                    victim.resume()

    def processes(self, part):
        pid = (
            self.second.pid
            if part == "second worker"
            else eventually(lambda: self.stack.status()["parts"][part]["pid"])
        )
        return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]

    def relay(self):
        """The worker that is publishing at this moment. Holding the feed keeps it in the act."""
        blocked = """SELECT client_port FROM pg_stat_activity
            WHERE wait_event_type = 'Lock' AND query LIKE '%INTO feed%'"""
        workers = [self.processes(part)[0] for part in PARTS[:2]]
        with self.stack.holding("LOCK feed"):
            self.send_one()
            [row] = eventually(lambda: self.stack.sql(blocked), pause=0.02)
            [worker] = (
                w
                for w in workers
                if any(c.laddr.port == row["client_port"] for c in w.net_connections())
            )
            worker.suspend()
        return [worker]

    def probe(self):
        """Until a new message has come through every partition, with a call to the models."""
        ids = [f"{self.name} probe {self.clock} {number}" for number in range(PARTITIONS)]
        value = json.dumps({"image_base64": self.pictures[0], "text": "a probe"}).encode()
        for number, id_ in enumerate(ids):
            self.producer.send("memes.incoming", value, id_.encode(), partition=number)
        self.stack.verdicts.wait(ids, seconds=300)

    def check(self):
        # A heavy item may be finished apart, after the messages that came behind it.
        eventually(lambda: not self.stack.sql("SELECT 1 FROM parked LIMIT 1"), seconds=900)
        rows = self.stack.sql("SELECT * FROM memes WHERE id = ANY(%s)", list(self.expected))
        assert sorted(row["id"] for row in rows) == sorted(self.expected), (
            "an id has no row, or two"
        )
        wrong = [
            row["id"] for row in rows if (row["status"], row["meta"]) != self.expected[row["id"]]
        ]
        assert not wrong, f"these do not hold their last message: {wrong}"
        for row in rows:
            self.stack.revision(row["id"], row["revision"])
            said = self.stack.verdicts.by_id[row["id"]]
            highest = max(said, key=lambda verdict: verdict["revision"])
            assert all(highest[name] == row[name] for name in COMPARED), (highest, row)
            distinct = {json.dumps(verdict, sort_keys=True) for verdict in said}
            assert len(distinct) == len({verdict["revision"] for verdict in said}), said
            gone = [v["revision"] for v in said if v["status"] == "deleted"]
            assert not gone or min(gone) == row["revision"], f"{row['id']} came back"


def main():
    for name in [name for name in os.environ if name.upper().startswith("MEMESIFT_")]:
        del os.environ[name]  # never on a developer's own servers
    recoveries = defaultdict(list)
    with tempfile.TemporaryDirectory() as home, closing(Stack(home)) as stack:
        for seed in map(int, sys.argv[1:] or ["1"]):
            chaos = Chaos(stack, seed)
            chaos.run(5_000, FAULTS, HEAVY_ITEMS)
            print(
                f"Seed {seed}: nothing lost, of {len(chaos.expected):,} ids.",
                flush=True,
            )
            for fault, seconds in chaos.recoveries.items():
                recoveries[fault] += seconds
    print("Seconds from a fault's end until every partition has answered: median, worst")
    for fault, seconds in sorted(recoveries.items()):
        print(f"  {fault}: {sorted(seconds)[len(seconds) // 2]:.0f}, {max(seconds):.0f}")


if __name__ == "__main__":
    main()
