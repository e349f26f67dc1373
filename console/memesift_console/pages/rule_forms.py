"""What the forms of the policy, the banks, the word lists and the rescore have in common."""

from collections.abc import Callable
from typing import Annotated, Any, Literal
from urllib.parse import quote, unquote

from fastapi import Form, Path, Request, Response, UploadFile
from fastapi.responses import JSONResponse, RedirectResponse

from memesift_console.rendering import Text, page
from memesift_core.errors import UserError

Field = Annotated[Text, Form()]
Number = Annotated[int, Path(ge=0, lt=2**63)]
# `static/rules.js` sends a form first to `ask` what it would do, and then as `confirmed`.
Stage = Annotated[Literal["ask", "confirmed"] | None, Form()]

_COOKIE = "memesift_outcome"


def done(address: str, outcome: str) -> Response:
    """Redirect after a change, to a page that says once what was done."""
    response = RedirectResponse(address, 303)
    response.set_cookie(_COOKIE, quote(outcome[:600]), 30, address, httponly=True)
    return response


def rule_page(
    request: Request, template: str, status: int, address: str, **values: Any
) -> Response:
    """Render the page at `address`, with the outcome of the change that has led to it."""
    outcome = unquote(request.cookies.get(_COOKIE, ""))
    response = page(request, template, status, address=address, outcome=outcome, **values)
    if outcome:
        response.delete_cookie(_COOKIE, address)
    return response


def after_asking(
    stage: str | None,
    question: str,
    warnings: Callable[[], list[str]],
    change: Callable[[], Response],
    refuse: Callable[[int, str], Response],
) -> Response:
    """Make a change, unless it has `warnings` that nobody has confirmed.

    Either function may raise `UserError`. `refuse` shows the form again, with a status and a cause.
    """
    try:
        lines = [] if stage == "confirmed" else warnings()
        if stage == "ask":
            return JSONResponse({"question": question, "lines": lines})
        if lines:
            return refuse(409, " ".join(["Nothing was changed, as this needs confirming.", *lines]))
        return change()
    except UserError as error:
        if stage == "ask":
            return JSONResponse({"detail": str(error)}, 400)
        return refuse(400, str(error))


def uploaded(file: UploadFile | None) -> tuple[bytes, str] | None:
    """Return the content and the name of a form's file, or None if none was chosen."""
    return (file.file.read(), file.filename) if file and file.filename else None
