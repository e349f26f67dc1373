"""Fill the administration's pages, whose forms carry a key so that they take effect only once."""

import secrets
from typing import Annotated, Any

from fastapi import Form, Request, Response

from memesift_console.pages.forms import page_with_notice
from memesift_console.rendering import Text

Key = Annotated[Text, Form(alias="key", max_length=64)]


def admin_page(request: Request, template: str, /, **values: Any) -> Response:
    """Fill a template, which may put `new_key()` in a form that must take effect only once."""
    shared = {"new_key": lambda: secrets.token_hex(16)}
    return page_with_notice(request, f"administration/{template}", **shared | values)
