"""Sign one delivery and post it, in bounded time and memory."""

import asyncio
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

import httpx
from standardwebhooks import Webhook

from memesift_workers.store.webhooks import Subscriber
from memesift_workers.webhooks.payload import Delivery

TIMEOUT_SECONDS = 15.0

_BODY_SECONDS, _BODY_BYTES = 0.25, 65_536
_HEADERS = {"User-Agent": "memesift", "Content-Type": "application/json"}
_trusted_roots = cache(ssl.create_default_context)


class Failure(NamedTuple):
    cause: str
    """A sentence that holds nothing of the address or of the answer's body, so it may be logged."""
    retry_after: float = 0
    """The seconds that the subscriber has asked us to wait."""


class Sender:
    """Posts deliveries over a connection that it keeps open. Use it from one thread.

    httpx's own time-outs start again with every byte, so an event loop sets the deadline.
    """

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()  # asyncio.run would wait for a resolver that hangs
        self._client = httpx.AsyncClient(
            headers=_HEADERS, verify=_trusted_roots(), trust_env=False, timeout=None
        )

    def send(self, subscriber: Subscriber, delivery: Delivery) -> Failure | None:
        """Return why the subscriber did not take the delivery, or None if it did. Blocks."""
        try:
            answer = self._loop.run_until_complete(self._post(subscriber, delivery))
        except TimeoutError:
            return Failure(f"It did not answer within {TIMEOUT_SECONDS:g} s.")
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
            return Failure(f"The request failed: {_root_cause(error)}.")
        if answer.is_success:
            return None
        advice = ", and redirects are not followed" * answer.is_redirect
        wait = answer.headers.get("retry-after", "")
        return Failure(
            f"It answered {answer.status_code}{advice}.", float(wait) if wait.isdecimal() else 0
        )

    def close(self) -> None:
        self._loop.run_until_complete(self._client.aclose())
        self._loop.run_until_complete(self._loop.shutdown_asyncgens())
        self._loop.close()

    async def _post(self, subscriber: Subscriber, delivery: Delivery) -> httpx.Response:
        request = self._client.build_request(
            "POST", subscriber.url, content=delivery.body, headers=_signed(subscriber, delivery)
        )
        async with asyncio.timeout(TIMEOUT_SECONDS):
            answer = await self._client.send(request, stream=True, follow_redirects=False)
        # Only the status counts. A short body is read so that the connection can be used again.
        with suppress(TimeoutError, httpx.HTTPError, OSError):
            async with asyncio.timeout(_BODY_SECONDS):
                async for _ in answer.aiter_raw():
                    if answer.num_bytes_downloaded > _BODY_BYTES:
                        break
        await answer.aclose()
        return answer


def _signed(subscriber: Subscriber, delivery: Delivery) -> dict[str, str]:
    now = datetime.now(UTC)
    signatures = (
        Webhook(each).sign(delivery.id, now, delivery.body) for each in subscriber.secrets
    )
    return {
        "webhook-id": delivery.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }


def _root_cause(error: BaseException) -> str:
    """Name the error of the system or of TLS, if there is one. Its message could name the host."""
    name, cause = type(error).__name__, error.__cause__ or error.__context__
    while cause:
        if isinstance(cause, OSError):
            name = type(cause).__name__
        cause = cause.__cause__ or cause.__context__
    return name
