"""The transparency page, and the same report as a download."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request, Response

from memesift_console.access import Viewer
from memesift_console.period import Period, chosen_period
from memesift_console.rendering import page
from memesift_console.report.transparency import SOURCES, as_csv, as_html, measure
from memesift_console.services import AppServices

router = APIRouter()

_Chosen = Annotated[Period, Depends(chosen_period(usual_days=30))]


@router.get("/transparency")
def transparency_page(
    request: Request, services: AppServices, _: Viewer, period: _Chosen
) -> Response:
    with services.database.begin() as connection:
        report = measure(connection, period)
    return page(request, "transparency", report=report, sources=SOURCES)


@router.get("/transparency.{kind}")
def download(
    services: AppServices, _: Viewer, period: _Chosen, kind: Literal["csv", "html"]
) -> Response:
    with services.database.begin() as connection:
        report = measure(connection, period)
    name = f"transparency-{period.start:%F}-to-{period.last_day:%F}.{kind}"
    saved_as = {"Content-Disposition": f'attachment; filename="{name}"'}
    content = as_csv(report) if kind == "csv" else as_html(report)
    return Response(content, media_type=f"text/{kind}", headers=saved_as)
