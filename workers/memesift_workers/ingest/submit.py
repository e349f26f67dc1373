"""Take a batch of messages that came over HTTP into the inbox, stamped in their order."""

import json
import secrets
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from memesift_core.errors import Rejected
from memesift_workers.domain.events import Event, KafkaRecord, parse
from memesift_workers.store import inbox
from memesift_workers.store.database import Database, now_ms, require_durable

MAX_WAITING_MESSAGES, MAX_WAITING_BYTES = 100_000, 2 * 10**9


class InboxFull(Exception):
    """Signals that the workers must catch up before more messages are taken."""


class Outcome(NamedTuple):
    id: str | None
    """None for an entry that is no message at all, which is not stored."""
    error: Rejected | None
    """The fault for which the message will be rejected, if it is plain already."""


def submit(database: Database, messages: Sequence[Any]) -> list[Outcome]:
    """Store all of the messages durably, or none. Blocks, and raises `InboxFull` or `Outage`.

    Once it returns, Postgres's clock has passed their timestamps, so any later message is newer.
    """
    parsed = [_event(each) for each in messages]
    events = [each for each in parsed if isinstance(each, Event)]
    delays = _delays(events)
    with database.begin() as connection:
        waiting = inbox.backlog(connection)
        if waiting.messages >= MAX_WAITING_MESSAGES or waiting.size >= MAX_WAITING_BYTES:
            limits = f"{MAX_WAITING_MESSAGES:,} messages or {MAX_WAITING_BYTES:,} bytes"
            raise InboxFull(f"The inbox is at its limit of {limits}.")
        require_durable(connection)
        start_ms = now_ms(connection)
        stamped_until = time.monotonic() + (max(delays, default=0) + 1) / 1000
        records = (
            replace(event, record=replace(event.record, timestamp_ms=start_ms + delay))
            for event, delay in zip(events, delays, strict=True)
        )
        inbox.add(connection, list(records))
    time.sleep(max(0, stamped_until - time.monotonic()))
    return [Outcome(e.id, e.error) if isinstance(e, Event) else Outcome(None, e) for e in parsed]


def _event(fields: Any) -> Event | Rejected:
    """Parse a message. One without an id gets a new one, unless it names a `post_id` instead."""
    if not isinstance(fields, dict):
        return Rejected("invalid_message", "The message is not a JSON object.")
    try:
        value = json.dumps(fields, separators=(",", ":")).encode()
    except RecursionError:
        return Rejected("invalid_json", "The message is nested too deeply.")
    event = parse(KafkaRecord(inbox.TOPIC, inbox.PARTITION, 0, 0, None, value))
    named = event.message.post_id if event.names_post_id else event.message.id
    return replace(event, id=named or f"api:{secrets.token_hex(16)}")


def _delays(events: Sequence[Event]) -> list[int]:
    """Return milliseconds to add to each timestamp, so that no two related messages share one."""
    delays, delay = [], 0
    met: set[str | None] = set()
    for event in events:
        names = {event.id, event.message.post_id} - {None}
        if names & met:
            delay, met = delay + 1, set()
        met |= names
        delays.append(delay)
    return delays
