"""Fill the templates. Everything in them is escaped."""

from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse
from pydantic import AfterValidator

from memesift_console.navigation import sections_for
from memesift_core.plurals import counted
from memesift_models.bundles.manifest import RISKS
from memesift_workers.domain.events import clean

HERE = Path(__file__).parent

# A user's text, without what Postgres cannot hold.
Text = Annotated[str, AfterValidator(clean)]


def _time(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def _categories(request: Request) -> list[str]:
    """Return the live policy's categories. Only a page that offers them asks for them."""
    services = request.app.state.services
    with services.database.begin() as connection:
        return list(services.rulebook.policy.refresh(connection).wording.every_category)


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(HERE / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals |= {"risks": RISKS, "sections_for": sections_for}
TEMPLATES.filters |= {"time": _time, "counted": counted, "number": "{:,}".format}
TEMPLATES.filters |= {"score": "{:.2f}".format, "percent": "{:.0%}".format}
TEMPLATES.filters["as_choices"] = lambda names: [(name, name) for name in names]


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    scope = request.scope
    shared = {"user": scope.get("user"), "path": scope["path"]}
    shared["categories"] = cache(partial(_categories, request))
    return HTMLResponse(TEMPLATES.get_template(f"{template}.html").render(shared | values), status)
