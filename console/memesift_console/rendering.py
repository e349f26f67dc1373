"""Fill the templates. Everything in them is escaped."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse
from pydantic import AfterValidator

from memesift_console.navigation import sections_for
from memesift_models.bundles.manifest import RISKS
from memesift_workers.domain.decisions import CATEGORIES
from memesift_workers.domain.events import clean

HERE = Path(__file__).parent

# A user's text, without what Postgres cannot hold.
Text = Annotated[str, AfterValidator(clean)]


def _time(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(HERE / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals |= {"categories": CATEGORIES, "risks": RISKS, "sections_for": sections_for}
TEMPLATES.filters |= {"time": _time, "counted": _counted, "number": "{:,}".format}
TEMPLATES.filters |= {"score": "{:.2f}".format, "percent": "{:.0%}".format}
TEMPLATES.filters["as_choices"] = lambda names: [(name, name) for name in names]


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    scope = request.scope
    shared = {"user": scope.get("user"), "path": scope["path"]}
    return HTMLResponse(TEMPLATES.get_template(f"{template}.html").render(shared | values), status)
