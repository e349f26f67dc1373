"""The client that users hold. A transport carries its messages and verdicts."""

import base64
import json
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol, Self

from memesift_core.errors import UserError
from memesift_core.settings import Settings
from memesift_workers.domain.verdicts import Verdict

# A picture's bytes, its address, or an entry of a message's `images`.
Picture = bytes | str | Mapping[str, str]


class Transport(Protocol):
    """A way to memesift. Every method blocks, and may raise `Outage` or `UserError`."""

    def send(self, key: str | None, message: bytes) -> None:
        """Return once a JSON message is stored."""

    def next_verdict(self) -> Verdict | None:
        """Return the next verdict since the transport was opened, or None after a short wait."""

    def close(self) -> None:
        """Close the connections."""


class Client:
    """Sends messages and reads verdicts. Methods block, and may raise `Outage` or `UserError`.

    With the console's `url` and an API `token`, it works over HTTP. Otherwise it works through
    Kafka, with `settings` or else with the command's own.
    """

    def __init__(
        self, settings: Settings | None = None, *, url: str | None = None, token: str | None = None
    ) -> None:
        self._transport: Transport
        # Each transport is imported only if it is used, because Kafka's takes long to load.
        if url is None and token is None:
            from memesift.client.kafka_transport import KafkaTransport

            self._transport = KafkaTransport(settings)
        elif url and token and not settings:
            from memesift.client.http_transport import HttpTransport

            self._transport = HttpTransport(url, token)
        else:
            raise UserError("Give both `url` and `token` for HTTP, or only `settings` for Kafka.")

    def send(
        self,
        id: str | None = None,
        picture: bytes | Sequence[Picture] | None = None,
        *,
        images: Sequence[Picture] | None = None,
        **fields: Any,
    ) -> None:
        """Send one message. `fields` are its other fields, such as `text` or `event`.

        Give several pictures as a list, in `picture` or in `images`. Leave out the `id` for a
        delete, a report or an appeal that names a `post_id`.
        """
        if isinstance(picture, list | tuple):
            images = [*picture, *(images or ())]
        elif picture:
            fields["image_base64"] = _encoded(picture)
        if isinstance(images, str | bytes | Mapping):
            raise UserError("Give `images` as a list.")
        if images is not None:
            fields["images"] = [_image(each) for each in images]
        key = id
        if id is None and fields.get("event", "post") != "post" and "post_id" in fields:
            key = str(fields["post_id"])
        self._transport.send(key, json.dumps({"id": id, **fields}, default=str).encode())

    def verdicts(self, idle_seconds: float | None = None) -> Iterator[Verdict]:
        """Yield the verdicts published since this client was created.

        It stops once none has come for `idle_seconds`, or never if that is None. It saves no
        position between runs, so a service that must miss no verdict needs a webhook or a consumer
        group.
        """
        last = time.monotonic()
        while idle_seconds is None or time.monotonic() - last < idle_seconds:
            if verdict := self._transport.next_verdict():
                yield verdict
                last = time.monotonic()

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _image(picture: Picture) -> Mapping[str, str]:
    if isinstance(picture, str):
        return {"url": picture}
    return dict(picture) if isinstance(picture, Mapping) else {"base64": _encoded(picture)}


def _encoded(picture: Any) -> str:
    try:
        return base64.b64encode(picture).decode()
    except TypeError:
        raise UserError(f"Give a picture as its bytes, not as {type(picture).__name__}.") from None
