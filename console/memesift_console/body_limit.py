"""Refuse a request whose body is too large, and name the limit."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memesift_console.failures import failure

MAX_REQUEST_BYTES = 32 * 2**20

_REFUSAL = f"A request may have up to {MAX_REQUEST_BYTES:,} bytes."


class LimitBody:
    """Starlette's middleware, whose own refusals are plain text that names no limit."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._limited = RequestBodyLimitMiddleware(self._explained, MAX_REQUEST_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        declared = Headers(scope=scope).get("content-length", "") if scope["type"] == "http" else ""
        if declared.isdecimal() and int(declared) > MAX_REQUEST_BYTES:
            await failure(scope, 413, _REFUSAL)(scope, receive, send)
        else:
            await self._limited(scope, receive, send)

    async def _explained(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_or_explain() -> Message:
            try:
                return await receive()
            except HTTPException as refusal:
                raise HTTPException(refusal.status_code, _REFUSAL) from None

        await self._app(scope, receive_or_explain, send)
