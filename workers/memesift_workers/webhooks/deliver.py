"""Deliver the feed to one subscriber, a verdict at a time and in order."""

import random
import secrets
from contextlib import closing
from datetime import timedelta
from typing import NamedTuple

import structlog

from memesift_workers import metrics
from memesift_workers.store import webhooks
from memesift_workers.store.database import Database
from memesift_workers.store.queries.filtered_feed import next_step
from memesift_workers.webhooks.payload import verdict_delivery
from memesift_workers.webhooks.sender import TIMEOUT_SECONDS, Failure, Sender

# A lease outlasts a request, so no other worker delivers while one is under way.
LEASE = timedelta(seconds=TIMEOUT_SECONDS + 5)
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.5, 30
LONGEST_RETRY_AFTER_SECONDS = 300

log = structlog.get_logger()


class Lease(NamedTuple):
    """One worker's sole right to deliver to a subscriber."""

    webhook: int
    token: str


def take_due(database: Database) -> list[Lease]:
    """Lease the subscribers for which verdicts wait. Raises `Outage`."""
    token = secrets.token_hex(16)
    with database.begin() as connection:
        return [Lease(number, token) for number in webhooks.take_due(connection, token, LEASE)]


def deliver(database: Database, lease: Lease) -> None:
    """Deliver until the subscriber has caught up or fails, or the lease is lost. Blocks.

    Each verdict is read just before it is sent, so one that was erased meanwhile is not sent. After
    an `Outage`, the lease runs out and the last verdict may be sent again.
    """
    passed = 0
    with closing(Sender()) as sender:
        while True:
            with database.begin() as connection:
                if not (subscriber := webhooks.advance(connection, *lease, passed, LEASE)):
                    return
                if not (step := next_step(connection, subscriber.position, subscriber.actions)):
                    webhooks.release(connection, *lease)
                    return
            if step.verdict:
                delivery = verdict_delivery(subscriber, step.position, step.verdict)
                failure = sender.send(subscriber, delivery)
                metrics.WEBHOOK_ATTEMPTS.labels(subscriber.id, "failed" if failure else "ok").inc()
                if failure:
                    log.warning("a webhook failed", webhook=subscriber.id, cause=failure.cause)
                    wait = back_off_after(failure, subscriber.failures)
                    with database.begin() as connection:
                        webhooks.back_off(connection, *lease, step.position, failure.cause, wait)
                    return
            passed = step.position


def back_off_after(failure: Failure, earlier_failures: int) -> timedelta:
    """Return how long to wait. It doubles with each failure in a row, and has some jitter."""
    doubled = min(FIRST_WAIT_SECONDS * 2 ** min(earlier_failures, 32), LONGEST_WAIT_SECONDS)
    asked = min(failure.retry_after, LONGEST_RETRY_AFTER_SECONDS)
    return timedelta(seconds=max(doubled * random.uniform(0.8, 1), asked))
