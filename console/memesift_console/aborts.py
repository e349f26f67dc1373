"""End a request quietly when its client leaves in the middle of the upload."""

from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class IgnoreAbortedUploads:
    """Middleware that drops such a request, whichever layer is reading its body."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        uploading = scope["type"] == "http" and _has_body(scope)

        async def receive_or_raise() -> Message:
            nonlocal uploading
            message = await receive()
            if uploading and message["type"] == "http.disconnect":
                raise ClientDisconnect
            uploading = message.get("more_body", False)
            return message

        with suppress(ClientDisconnect):
            await self._app(scope, receive_or_raise, send)


def _has_body(scope: Scope) -> bool:
    return any(name in (b"content-length", b"transfer-encoding") for name, _ in scope["headers"])
