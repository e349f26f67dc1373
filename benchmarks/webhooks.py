"""Time the way from a verdict to its webhook, on an idle stack that also has a dead subscriber.

A worker publishes its own verdicts at once. It finds those of the console by polling the outbox.
"""

import random
import socket
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from pathlib import Path

import httpx
import numpy as np

from tests.harness import Stack, eventually, succeed
from tests.subscriber import Subscriber

TIMES, SEED = 60, 1


def measure(name: str, subscriber: Subscriber, cause: Callable[[int], httpx.Response]) -> None:
    """Print the time to the webhook from the verdict's `decided_at`, and from the request."""
    seconds = []
    for number in range(TIMES):
        time.sleep(random.uniform(0, 0.5))  # so that no request keeps step with a poll
        before, asked_at = len(subscriber.taken), time.time()
        cause(number).raise_for_status()
        eventually(lambda before=before: len(subscriber.taken) > before, pause=0.02)
        attempt = subscriber.attempts[-1]
        decided_at = datetime.fromisoformat(attempt["payload"]["timestamp"]).timestamp()
        seconds.append((attempt["at"] - decided_at, attempt["at"] - asked_at))
    median, p95 = 1000 * np.percentile(seconds, (50, 95), axis=0)
    for nth, start in enumerate(("verdict", "request")):
        print(f"{median[nth]:6,.0f} ms, p95 {p95[nth]:6,.0f}, of {TIMES}: {name}, from the {start}")


def main() -> None:
    random.seed(SEED)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(stack := Stack(Path(folder), audit_rate=0)),
        closing(Subscriber()) as subscriber,
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        succeed(stack.home, "webhooks", "add", f"http://127.0.0.1:{silent.getsockname()[1]}/")
        subscriber.secret = succeed(stack.home, "webhooks", "add", subscriber.url).strip()
        succeed(stack.home, "users", "add", "timer", "--role", "moderator")
        login = {
            "Authorization": f"Bearer {succeed(stack.home, 'users', 'token', 'timer').strip()}"
        }
        client = httpx.Client(base_url=stack.facts["console_url"], headers=login, trust_env=False)

        def submit(number: int) -> httpx.Response:
            message = {"id": number, "text": f"The bus number {number} was late again today."}
            return client.post("/api/messages", json=[message])

        def decide(number: int) -> httpx.Response:
            decision = {"id": number, "action": "remove", "category": "spam"}
            return client.post("/api/decide", json=decision)

        measure("a text through /api/messages", subscriber, submit)
        measure("a decision through /api/decide", subscriber, decide)


if __name__ == "__main__":
    main()
