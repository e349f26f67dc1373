"""Deliver verdicts to a webhook while the subscriber and the workers are each killed.

`python -m tests.webhook_kills` runs 5,000 verdicts through two workers, on a Kafka and a Postgres
of its own. The messages go through the inbox, and are deletes, which need no models.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from memesift_core.settings import Settings
from memesift_local.home import Home
from memesift_local.store import opened
from memesift_workers.ingest.submit import submit
from memesift_workers.store.database import Database
from memesift_workers.store.schema import migrate
from memesift_workers.webhooks import manage
from tests.bare_stream import BareStream
from tests.harness import COMMAND, environment, eventually


def deliver_through_kills(stream, count, workers, waits_for_leases=True):
    """Check that every verdict arrives, verified and in the feed's order. Return the repeats."""
    journal, url = stream.home / "journal", stream.facts["database_url"]
    journal.touch()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with ExitStack() as running:
        migrate(database := running.enter_context(closing(Database(url))))
        with database.begin() as connection:
            _, secret = manage.add(connection, "ann", f"http://127.0.0.1:{port}/")

        def start(command, variables):
            process = subprocess.Popen(command, env=variables, stderr=subprocess.DEVNULL)
            running.enter_context(process)
            running.callback(process.kill)
            return process

        def start_subscriber():
            command = [sys.executable, "-m", "tests.subscriber", str(port), journal]
            return start(command, os.environ | {"WEBHOOK_SECRET": secret})

        def start_workers():
            variables = environment(stream.home, database_url=url, threads=1)
            return [start([*COMMAND, "worker"], variables) for _ in range(workers)]

        def send(numbers):
            submit(database, [{"id": f"post {n}", "event": "delete"} for n in numbers])

        def until_arrived(share):
            eventually(lambda: journal.read_bytes().count(b"\n") >= share * count, 300, 0.02)

        subscriber, started = start_subscriber(), start_workers()
        send(range(count // 2))
        until_arrived(0.1)
        subscriber.kill()
        send(range(count // 2, count * 9 // 10))
        eventually(lambda: stream.sql("SELECT 1 FROM webhooks WHERE failures > 0"))
        eventually(lambda: stream.metric("memesift_webhook_age_seconds", webhook="1") > 0)
        start_subscriber()
        until_arrived(0.55)
        send(range(count * 9 // 10, count))
        for worker in started:
            worker.kill()
            worker.wait()
        assert journal.read_bytes().count(b"\n") < count, "the kill came too late"
        if not waits_for_leases:
            stream.sql("UPDATE webhooks SET due_at = now(); UPDATE inbox SET taken_until = now()")
        start_workers()
        finished = """SELECT 1 FROM webhooks WHERE position = (SELECT max(id) FROM feed)
            AND NOT EXISTS (SELECT FROM inbox) AND NOT EXISTS (SELECT FROM outbox)"""
        eventually(lambda: stream.sql(finished), 300)

    attempts = [json.loads(line) for line in journal.read_text().splitlines()]
    assert all(each["status"] == 204 for each in attempts), "a signature did not verify"
    # A repeat may only follow the attempt that it repeats.
    arrived = [
        each["payload"]["data"]
        for nth, each in enumerate(attempts)
        if not nth or each["id"] != attempts[nth - 1]["id"]
    ]
    feed = [json.loads(row["value"]) for row in stream.sql("SELECT value FROM feed ORDER BY id")]
    assert arrived == feed
    assert {each["id"] for each in arrived} == {f"post {n}" for n in range(count)}
    return len(attempts) - count


def main():
    count, began = 5_000, time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Settings(home=Path(folder) / "postgres"))
        (bare := Path(folder) / "bare").mkdir()
        with opened(home), closing(BareStream(bare, home.settings.database_url)) as stream:
            repeats = deliver_through_kills(stream, count, workers=2)
    seconds = time.monotonic() - began
    print(
        f"All {count:,} arrived in order and verified, with {repeats} repeats, in {seconds:.0f} s."
    )


if __name__ == "__main__":
    main()
