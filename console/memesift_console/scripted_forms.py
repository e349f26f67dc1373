"""The server's side of `static/forms.js`, which sends every POST form without leaving its page.

A route needs to know nothing of this. It may redirect, raise, or answer with a page.
"""

from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memesift_console.rendering import page


class ServeScriptedForms:
    """Middleware that hands a form's redirect to the script, and serves the pages it has kept."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_without_redirect(message: Message) -> None:
            # `fetch` would follow a redirect itself, and the page would then be loaded twice.
            if message["type"] == "http.response.start" and message["status"] in (302, 303):
                message = {**message, "status": 200}
            await send(message)

        request = Request(scope) if scope["type"] == "http" else None
        if request is not None and "memesift-form" in request.headers:
            await self._app(scope, receive, send_without_redirect)
        elif request is not None and request.method == "GET" and "_answer" in request.query_params:
            await page(request, "kept_answer")(scope, receive, send)
        else:
            await self._app(scope, receive, send)
