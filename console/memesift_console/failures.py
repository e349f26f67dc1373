"""Answer a request that has failed: with a page for a person, and with JSON for a program."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import Scope

from memesift_console.error_answers import OPENAI_PREFIX, error_answer
from memesift_console.rendering import page
from memesift_core.errors import Outage, UserError

EXPLAINED = (UserError, Outage, RequestValidationError, HTTPException, Exception)

# Programs, scripts and image tags request these paths.
_FOR_PROGRAMS = ("/api/", f"{OPENAI_PREFIX}/", "/previews/", "/openapi.json", "/export.", "/queue/")
_UNEXPECTED = "Something went wrong inside memesift. The console's log has the details."
_TITLES = {
    403: "That is not allowed",
    404: "Nothing is here",
    410: "This link has expired",
    413: "That is too large",
    500: "Something went wrong",
    503: "memesift is not available",
}
# For a person, these replace the bare names of the statuses that the router answers with.
_IN_WORDS = {
    404: "There is no page at this address.",
    405: "This address cannot be opened that way. Go back to the page, and reload it.",
}


def wants_page(request: Request) -> bool:
    accepted = request.headers.get("accept", "")
    is_program = "application/json" in accepted or request.scope["path"].startswith(_FOR_PROGRAMS)
    return "text/html" in accepted or not is_program


def failure(
    scope: Scope, status: int, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    """Build the answer to a failed request. It needs neither Postgres nor a user."""
    request = Request(scope)
    if not wants_page(request):
        return error_answer(scope["path"], status, message, headers)
    if message == HTTPStatus(status).phrase:
        message = _IN_WORDS.get(status, message)
    title = _TITLES.get(status, "That did not work")
    may_pass = request.method == "GET" and (status >= 500 or status == 429)
    response = page(request, "problem", status, heading=title, message=message, may_pass=may_pass)
    response.headers.update(headers or {})
    return response


def explain(request: Request, error: Exception) -> Response:
    """Handle any exception. An unexpected one's own words may hold anything, and are not shown."""
    if isinstance(error, HTTPException):
        headers = dict(error.headers or {})
        # Starlette lists only the methods of the first route that has this path.
        if error.status_code == 405 and (
            methods := request.app.openapi()["paths"].get(request.scope["path"])
        ):
            headers["Allow"] = ", ".join(methods).upper()
        return failure(request.scope, error.status_code, error.detail, headers)
    if isinstance(error, RequestValidationError):
        return failure(request.scope, 422, _first_problem(request, error))
    if isinstance(error, UserError | Outage):
        return failure(request.scope, 400 if isinstance(error, UserError) else 503, str(error))
    return failure(request.scope, 500, _UNEXPECTED)


def _first_problem(request: Request, error: RequestValidationError) -> str:
    problem = error.errors()[0]
    message = f"`{'.'.join(map(str, problem['loc'][1:] or problem['loc']))}`: {problem['msg']}."
    is_form = request.method == "POST" and not request.scope["path"].startswith(_FOR_PROGRAMS)
    if is_form and problem["type"] == "missing":
        message += " If the form has no such field, it is an old one: reload the page."
    return message
