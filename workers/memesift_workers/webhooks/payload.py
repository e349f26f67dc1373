"""The bodies that a subscriber receives, and the ids that go with them."""

import hashlib
import json
import secrets
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from memesift_workers.domain.verdicts import Verdict
from memesift_workers.store.webhooks import Subscriber


class VerdictPayload(BaseModel):
    """A verdict, as `memes.verdicts` and `/api/verdicts` have it."""

    type: Literal["verdict"]
    timestamp: datetime = Field(description="The verdict's `decided_at`.")
    data: Verdict


class PingPayload(BaseModel):
    """What `memesift webhooks test` sends. Its `data` is empty."""

    type: Literal["ping"]
    timestamp: datetime
    data: dict[str, Any]


class Delivery(NamedTuple):
    id: str
    """The header `webhook-id`."""
    body: str


def verdict_delivery(subscriber: Subscriber, position: int, verdict: str) -> Delivery:
    """Wrap a verdict's JSON as it was published, whichever version of memesift wrote it.

    The id is the same in every attempt, and differs between subscribers and between installations.
    """
    name = f"{subscriber.id} {subscriber.added_at.timestamp()} {position}"
    timestamp = json.dumps(json.loads(verdict)["decided_at"])
    return Delivery(
        f"msg_{hashlib.sha256(name.encode()).hexdigest()[:32]}",
        f'{{"type":"verdict","timestamp":{timestamp},"data":{verdict}}}',
    )


def ping_delivery() -> Delivery:
    ping = PingPayload(type="ping", timestamp=datetime.now(UTC), data={})
    return Delivery(f"msg_{secrets.token_hex(16)}", ping.model_dump_json())
