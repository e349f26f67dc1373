"""What the pages' forms share: their fields, and how they say what has been done."""

from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import Form, Path, Query, Request, Response
from fastapi.responses import RedirectResponse

from memesift_console.rendering import Text, page

Field = Annotated[Text, Form()]
Number = Annotated[int, Path(ge=0, lt=2**63)]
Before = Annotated[int | None, Query(ge=0, lt=2**63)]

_NOTICE = "memesift_notice"
# A browser drops a cookie of over 4,096 bytes, and quoting makes a letter up to nine.
_LONGEST_NOTICE = 400


def done(address: str, notice: str) -> Response:
    """Redirect to a page, which shows the notice once."""
    response = RedirectResponse(address, 303)
    response.set_cookie(_NOTICE, quote(notice[:_LONGEST_NOTICE]), 30, path=address, httponly=True)
    return response


def page_with_notice(
    request: Request, template: str, status: int = 200, /, **values: Any
) -> Response:
    """Fill a template, with the `notice` of the change that has led to it."""
    notice = unquote(request.cookies.get(_NOTICE, ""))
    response = page(request, template, status, **{"notice": notice} | values)
    if notice:
        response.delete_cookie(_NOTICE, request.scope["path"])
    return response
