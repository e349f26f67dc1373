"""Have the forms of banks and word lists ask before a grave change, and read their files."""

from collections.abc import Callable
from typing import Annotated, Literal

from fastapi import Form, Response, UploadFile
from fastapi.responses import JSONResponse

from memesift_core.errors import UserError

# `static/rules.js` sends a form first to `ask` what it would do, and then as `confirmed`.
Stage = Annotated[Literal["ask", "confirmed"] | None, Form()]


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
