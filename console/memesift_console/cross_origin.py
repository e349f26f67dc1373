"""Refuse the changes that another site's page asks a logged-in browser to make."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from memesift_console.failures import failure

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_REFUSAL = (
    "This request came from another site. "
    "If the console is behind a proxy, set MEMESIFT_CONSOLE_URL to its address."
)


class RefuseCrossOrigin:
    """Middleware against cross-site request forgery, by the headers that only a browser can set.

    Browsers send `Sec-Fetch-Site` over HTTPS and to loopback, and `Origin` everywhere. A request
    with neither comes from a program, which has no cookie of anyone else's.
    """

    def __init__(self, app: ASGIApp, console_url: str) -> None:
        self._app, self._public_host = app, urlsplit(console_url).netloc.lower()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_safe = scope["type"] != "http" or scope["method"] in _SAFE_METHODS
        if is_safe or self._is_trusted(Headers(scope=scope)):
            await self._app(scope, receive, send)
        else:
            await failure(scope, 403, _REFUSAL)(scope, receive, send)

    def _is_trusted(self, headers: Headers) -> bool:
        # A browser never adds a bearer token by itself, and the cookie is then ignored.
        if headers.get("authorization", "").lower().startswith("bearer "):
            return True
        if site := headers.get("sec-fetch-site"):
            return site in ("same-origin", "none")
        if (origin := headers.get("origin")) is None:
            return True
        host = origin.partition("://")[2]
        return bool(host) and host in (headers.get("host"), self._public_host)
