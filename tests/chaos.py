"""Send mixed messages through two workers while every part is killed or frozen, then count.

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

import psutil
from kafka import KafkaProducer

from memesift_workers.stream.brokers import PARTITIONS
from tests.harness import COMMAND, Stack, environment, eventually
from tests.pictures import b64, encode, scenery

PARTS = ("worker", "second worker", "relay", "torchserve", "postgres", "kafka")
FAULTS = [(how, part) for part in PARTS for how in ("kill", "freeze")]
COMPARED = ("revision", "status", "action", "caption", "image_sha256", "copy_group")


class Chaos:
    def __init__(self, stack, seed):
        self.stack, self.chance, self.name = stack, random.Random(seed), f"chaos {seed}"
        self.pictures, self.expected, self.deleted = [], {}, set()
        self.recoveries = defaultdict(list)
        self.clock = time.time_ns() // 10**6
        self.second = None
        # The platform's own part: it keeps trying, in order, while Kafka is away.
        self.producer = KafkaProducer(
            bootstrap_servers=stack.facts["kafka"], enable_idempotence=True
        )

    def run(self, messages, faults):
        try:
            for how, part in self.chance.sample(faults, len(faults)):
                self.keep_second_worker()
                receipts = [self.send_one() for _ in range(-(-messages // len(faults)))]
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

    def send_one(self):
        chance, live = self.chance, list(self.expected.keys() - self.deleted)
        kind = chance.choices(["new", "repost", "edit", "delete", "junk"], [3, 69, 12, 10, 6])[0]
        id_ = f"{self.name} {len(self.expected)}"
        if kind in ("edit", "delete") and live:
            id_ = chance.choice(sorted(live))
        if kind == "new" or not self.pictures:
            drawn = scenery(chance.random(), f"MEME {len(self.pictures)}").resize((200, 200))
            self.pictures.append(b64(encode(drawn, "JPEG")))
        self.clock += 1
        picture = self.pictures[-1] if kind == "new" else chance.choice(self.pictures)
        text = chance.choice([None, None, None, "hello", "see this"])
        value, self.expected[id_] = (
            {"image_base64": picture, "text": text, "meta": self.clock},
            ("ok", self.clock),
        )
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
        return self.producer.send("memes.incoming", value, id_.encode(), timestamp_ms=self.clock)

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
            assert len({json.dumps(v) for v in said}) == len({v["revision"] for v in said})
            gone = [v["revision"] for v in said if v["status"] == "deleted"]
            assert not gone or min(gone) == row["revision"], f"{row['id']} came back"


def main():
    for name in [name for name in os.environ if name.upper().startswith("MEMESIFT_")]:
        del os.environ[name]  # never on a developer's own servers
    recoveries = defaultdict(list)
    with tempfile.TemporaryDirectory() as home, closing(Stack(home)) as stack:
        for seed in map(int, sys.argv[1:] or ["1"]):
            chaos = Chaos(stack, seed)
            chaos.run(5_000, FAULTS)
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
