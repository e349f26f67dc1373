"""Authenticate requests and check roles. Only `OPEN` and static files need no login."""

import re
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Receive, Scope, Send

from memesift_console.failures import failure, wants_page
from memesift_console.services import Services
from memesift_core.errors import Outage
from memesift_core.settings import Settings
from memesift_workers.store import users
from memesift_workers.store.users import Role, User

OPEN = ("/login", "/welcome", "/enter", "/health")

# A path on this site. Browsers read `//` and `/\` as another host, and drop tabs and line breaks.
_OWN_PATH = re.compile(r"/(?![/\\])[^\x00-\x1f]*")


def cookie_name(settings: Settings) -> str:
    """Return the session cookie's name, which includes the console's port.

    Browsers share cookies between a host's ports, and two homes may run side by side.
    """
    return f"memesift_session_{settings.console_port}"


def is_https(settings: Settings) -> bool:
    return settings.console_url.startswith("https:")


def start_session(services: Services, name: str, then: str = "/") -> Response:
    """Log a user in: set a new session cookie, and redirect to `then` if it is on this site."""
    with services.database.begin() as connection:
        token = users.issue(connection, name, "session")
    response = RedirectResponse(then if _OWN_PATH.fullmatch(then) else "/", 303)
    seconds, secure = int(users.SESSION.total_seconds()), is_https(services.settings)
    response.set_cookie(
        cookie_name(services.settings), token, seconds, secure=secure, httponly=True
    )
    return response


class RequireLogin:
    """Middleware that turns away requests that have no valid session or token.

    It is middleware so that no route can forget it, and no anonymous request's body is read.
    """

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._services = app, services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer: ASGIApp = self._app
        if scope["type"] == "http" and not (
            scope["path"] in OPEN or scope["path"].startswith("/static/")
        ):
            request = Request(scope)
            try:
                if user := await run_in_threadpool(self._identify, request):
                    scope["user"] = user
                elif wants_page(request):
                    answer = RedirectResponse(_login_address(request), 303)
                else:
                    advice = "Log in, or send a token: Authorization: Bearer TOKEN."
                    answer = failure(scope, 401, advice, {"WWW-Authenticate": "Bearer"})
            except Outage:
                answer = failure(scope, 503, "Postgres is not answering.")
        await answer(scope, receive, send)

    def _identify(self, request: Request) -> User | None:
        """Return the user of the request's bearer token or session cookie, or None.

        A request with a bearer token skips the CSRF check, so its cookie must be ignored.
        """
        token = request.headers.get("authorization", "").partition(" ")[2]
        kind: users.Kind = "api" if _has_token(request) else "session"
        if kind == "session":
            token = request.cookies.get(cookie_name(self._services.settings), "")
        if not token:
            return None
        with self._services.database.begin() as connection:
            return users.holder(connection, token.strip(), kind)


def _has_token(request: Request) -> bool:
    return request.headers.get("authorization", "").partition(" ")[0].lower() == "bearer"


def _login_address(request: Request) -> str:
    """Return the login page's address, with the link that was opened for it to return to."""
    query = request.scope["query_string"].decode(errors="replace")
    opened = quote(request.scope["path"]) + f"?{query}" * bool(query)
    returns = request.method == "GET" and opened != "/"
    return f"/login?{urlencode({'next': opened})}" if returns else "/login"


def _at_least(role: Role, also: Role | None = None) -> Any:
    """Build a dependency that gives the user, or answers 403 if their role is below `role`.

    The role `also` is let in too.
    """
    needed = f"{also} or the {role}" if also else role

    async def check(request: Request) -> User:
        if not (request.user.may(role) or request.user.role == also):
            raise HTTPException(
                403, f"This needs the {needed} role, and yours is {request.user.role}."
            )
        return request.user

    return Depends(check)


VerdictReader = Annotated[User, _at_least("service")]
Submitter = Annotated[User, _at_least("moderator", also="service")]
Viewer = Annotated[User, _at_least("viewer")]
Moderator = Annotated[User, _at_least("moderator")]
Admin = Annotated[User, _at_least("admin")]


async def _in_person(request: Request, user: Admin) -> User:
    if _has_token(request):
        raise HTTPException(403, "An API token cannot do this. Log in to the console.")
    return user


# A token that has leaked must not be able to make users, further tokens or webhooks.
LoggedInAdmin = Annotated[User, Depends(_in_person)]
