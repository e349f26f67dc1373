"""Ask for a retrain, follow its progress, and show its report."""

import base64
import itertools
import re

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from markupsafe import Markup

from memesift_console.access import Admin, LoggedInAdmin
from memesift_console.pages.administration.forms import admin_page
from memesift_console.pages.forms import Number
from memesift_console.rendering import page
from memesift_console.services import AppServices, Services
from memesift_workers.administration import retrain_requests
from memesift_workers.store import retrainings

router = APIRouter()

# A report is one HTML file, which the trainer has escaped. The content security policy allows no
# picture inside a page, so each plot gets an address of its own.
_PLOT = re.compile(r'(?<=src=")data:image/png;base64,([^"]*)')


@router.post("/models/retrain")
def ask(services: AppServices, user: LoggedInAdmin) -> Response:
    with services.database.begin() as connection:
        retrain_requests.ask(connection, user.name)
    return RedirectResponse("/models", 303)


@router.get("/models/progress")
def progress(request: Request, services: AppServices, _: Admin) -> Response:
    with services.database.begin() as connection:
        return page(request, "administration/progress", status=retrain_requests.status(connection))


@router.get("/models/retrains/{run}")
def report(request: Request, services: AppServices, _: Admin, run: Number) -> Response:
    body = _report(services, run).partition("</h1>")[2].rpartition("</main>")[0]
    numbers = itertools.count()
    body = _PLOT.sub(lambda _: f"/models/retrains/{run}/plots/{next(numbers)}", body)
    body = re.sub(r"`([^`<>]+)`", r"<code>\1</code>", body)
    return admin_page(request, "retrain", run=run, body=Markup(body))


@router.get("/models/retrains/{run}/plots/{number}")
def plot(services: AppServices, _: Admin, run: Number, number: Number) -> Response:
    plots = _PLOT.findall(_report(services, run))
    if number >= len(plots):
        raise HTTPException(404, "That report has no such plot.")
    return Response(base64.b64decode(plots[number]), media_type="image/png")


def _report(services: Services, run: int) -> str:
    with services.database.begin() as connection:
        if (text := retrainings.report(connection, run)) is None:
            raise HTTPException(404, "That run has no report.")
    return text
