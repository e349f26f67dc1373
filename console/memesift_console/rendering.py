"""Fill the templates. Everything in them is escaped."""

import json
from datetime import UTC, datetime, timedelta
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
from memesift_workers.domain.messages import clean
from memesift_workers.moderation.shown import MOST_CHANNELS
from memesift_workers.store.queries.context import MOST_COUNTED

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


def _since(time: datetime) -> str:
    """Say how long ago a time was, in its largest unit."""
    minutes = int((datetime.now(UTC) - time).total_seconds() // 60)
    if minutes < 120:
        return f"{minutes} min" if minutes > 0 else "under 1 min"
    return f"{minutes // 60} h" if minutes < 48 * 60 else f"{minutes // (24 * 60)} days"


def _capped(count: int) -> str:
    return f"{count:,}{'+' * (count >= MOST_COUNTED)}"


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _time_taken(taken: timedelta | None) -> str:
    if taken is None:
        return "–"
    seconds = max(taken.total_seconds(), 0)
    for unit, size in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.0f} s"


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
TEMPLATES.filters["time_taken"] = _time_taken
TEMPLATES.filters |= {"since": _since, "capped": _capped, "as_text": _as_text}
TEMPLATES.globals["most_channels"] = MOST_CHANNELS
TEMPLATES.filters["as_choices"] = lambda names: [(name, name) for name in names]


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    scope = request.scope
    shared = {"user": scope.get("user"), "path": scope["path"]}
    shared["categories"] = cache(partial(_categories, request))
    return HTMLResponse(TEMPLATES.get_template(f"{template}.html").render(shared | values), status)
