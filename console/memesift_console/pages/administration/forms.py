"""What the forms of these pages share: their fields, and how they say what has been done."""

import secrets
from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import Form, Path, Query, Request, Response
from fastapi.responses import RedirectResponse

from memesift_console.rendering import Text, page

Field = Annotated[Text, Form()]
Key = Annotated[Text, Form(alias="key", max_length=64)]
Number = Annotated[int, Path(ge=0, lt=2**63)]
Before = Annotated[int | None, Query(ge=0, lt=2**63)]

_NOTICE = "memesift_notice"


def done(address: str, notice: str) -> Response:
    """Redirect to a page, which shows the notice once."""
    response = RedirectResponse(address, 303)
    response.set_cookie(_NOTICE, quote(notice), 30, path=address, httponly=True)
    return response


def admin_page(request: Request, template: str, /, **values: Any) -> Response:
    """Fill a template, which may put `new_key()` in a form that must take effect only once."""
    notice = unquote(request.cookies.get(_NOTICE, ""))
    shared = {"notice": notice, "new_key": lambda: secrets.token_hex(16)}
    response = page(request, f"administration/{template}", **shared | values)
    if notice:
        response.delete_cookie(_NOTICE, request.scope["path"])
    return response
