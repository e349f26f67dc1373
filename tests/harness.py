"""Drive memesift as its users do: by its command, a plain Kafka client, SQL and metrics."""

import base64
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager

import httpx
import psycopg2.extras
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

COMMAND = [sys.executable, "-m", "memesift"]


def environment(home, **settings):
    named = {f"MEMESIFT_{name.upper()}": str(value) for name, value in settings.items()}
    return os.environ | named | {"MEMESIFT_HOME": str(home)}


def run(home, *arguments, **settings):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(home, **settings), capture_output=True, text=True
    )


def scan(home, *paths, **settings):
    result = run(home, "scan", "--json", *paths, **settings)
    assert result.returncode == 0, result.stderr
    return {verdict["id"]: verdict for verdict in map(json.loads, result.stdout.splitlines())}


def eventually(probe, seconds=120, pause=0.2):
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
    return result


class Topic:
    """All that a topic has held, by key."""

    def __init__(self, brokers, name):
        self.consumer = KafkaConsumer(bootstrap_servers=brokers, auto_offset_reset="earliest")
        partitions = self.consumer.partitions_for_topic(name)
        self.consumer.assign([TopicPartition(name, number) for number in partitions])
        self.by_id = {}

    def wait(self, ids, count=1, seconds=120):
        """Until each id has `count` records."""
        missing = set(ids)

        def arrived():
            missing.difference_update([i for i in missing if len(self.by_id.get(i, ())) >= count])
            if not missing:
                return True
            for records in self.consumer.poll(100, max_records=5000).values():
                for record in records:
                    self.by_id.setdefault(record.key.decode(), []).append(json.loads(record.value))
            return False

        eventually(arrived, seconds, pause=0)
        return {each: self.by_id[each] for each in ids}

    def last(self, id_, count=1):
        return self.wait([id_], count)[id_][-1]


class Stack:
    """A running `memesift up`."""

    def __init__(self, home, **settings):
        self.home = home
        self.process = subprocess.Popen(
            [*COMMAND, "up"], env=environment(home, **settings), stdout=subprocess.PIPE, text=True
        )
        assert any(line.startswith("Ready") for line in self.process.stdout), "up did not start"
        self.facts = self.status()
        self.printed = []
        threading.Thread(
            target=lambda: self.printed.extend(self.process.stdout), daemon=True
        ).start()
        brokers = self.facts["kafka"]
        self.producer = KafkaProducer(bootstrap_servers=brokers, max_request_size=2**25)
        self.verdicts = Topic(brokers, "memes.verdicts")
        self.dead = Topic(brokers, "memes.dead")

    def status(self):
        return json.loads(run(self.home, "status", "--json").stdout)

    def send(self, key, value, **options):
        value = json.dumps(value).encode() if isinstance(value, dict) else value
        return self.producer.send("memes.incoming", value, key and key.encode(), **options)

    def post(self, id_, picture, **fields):
        """Its next verdict."""
        count = len(self.verdicts.by_id.get(id_, ())) + 1
        self.send(id_, {"image_base64": base64.b64encode(picture).decode(), **fields})
        return self.verdicts.last(id_, count)

    def revision(self, id_, number):
        """That revision, once the topic has carried it."""
        count = 1
        while (verdict := self.verdicts.wait([id_], count, 60)[id_][count - 1])[
            "revision"
        ] < number:
            count += 1
        return verdict

    def until_judged_by(self, version, picture):
        def judged():
            verdict = self.post(f"by {version} {time.time_ns()}", picture)
            return verdict["model_version"] == version and verdict

        return eventually(judged, pause=0.5)

    def decide(self, *arguments):
        marks = ", ".join(["%s"] * len(arguments))
        return self.sql(f"SELECT decide({marks})", *arguments)[0]["decide"]

    def sql(self, query, *values):
        with closing(psycopg2.connect(self.facts["database_url"])) as connection:
            connection.autocommit = True
            cursor = connection.cursor(cursor_factory=psycopg2.extras.RealDictCursor)
            cursor.execute(query, values or None)
            return [dict(row) for row in cursor] if cursor.description else None

    @contextmanager
    def holding(self, statement):
        """A transaction that stays open for the block."""
        with closing(psycopg2.connect(self.facts["database_url"])) as connection:
            connection.cursor().execute(statement)
            yield

    def metric(self, name, url="metrics_url", **labels):
        text = httpx.get(self.facts[url], trust_env=False).text
        found = (s for family in text_string_to_metric_families(text) for s in family.samples)
        return sum(s.value for s in found if s.name == name and labels.items() <= s.labels.items())

    def group_members(self):
        with closing(KafkaAdminClient(bootstrap_servers=self.facts["kafka"])) as admin:
            group = admin.describe_groups(["memesift"])["memesift"]
        return group["members"] if group["group_state"] == "Stable" else []

    def wait_until_committed(self):
        """Until the group's offsets are at the end of every partition that has messages."""
        self.producer.flush()  # or the ends would move on after they were read
        with closing(KafkaAdminClient(bootstrap_servers=self.facts["kafka"])) as admin:
            partitions = [TopicPartition("memes.incoming", number) for number in range(12)]
            ends = self.verdicts.consumer.end_offsets(partitions)

            def committed():
                offsets = admin.list_group_offsets("memesift")["memesift"]
                return all(p in offsets and offsets[p].offset == n for p, n in ends.items() if n)

            eventually(committed)

    def close(self):
        for client in (self.producer, self.verdicts.consumer, self.dead.consumer):
            client.close()
        self.process.send_signal(signal.SIGINT)
        self.process.wait(90)


class Replica:
    """Another `memesift serve` for a stack, which serves the reader too."""

    def __init__(self, home, stack):
        settings = {"reader": "served", "database_url": stack.facts["database_url"], "threads": 1}
        self.process = subprocess.Popen(
            [*COMMAND, "serve"],
            env=environment(home, **settings),
            stdout=subprocess.PIPE,
            text=True,
        )
        self.url = self.process.stdout.readline().split()[-1]
        threading.Thread(target=self.process.stdout.read, daemon=True).start()
        asking = ("status", "--part", "torchserve")
        eventually(lambda: run(home, *asking, **settings).returncode == 0, pause=1)

    def close(self):
        self.process.terminate()
        self.process.wait(30)


def succeed(home, *arguments, **settings):
    result = run(home, *arguments, **settings)
    assert result.returncode == 0, result.stderr
    return result.stdout
