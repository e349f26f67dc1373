"""Serve the trends page: what is being posted, how scores move, and how the models are doing."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from sqlalchemy import Row

from memesift_console import charts
from memesift_console.access import Viewer
from memesift_console.period import Period, chosen_period
from memesift_console.rendering import page
from memesift_console.services import AppServices
from memesift_workers.store import retrainings, tallies
from memesift_workers.store.queries import browse, model_health

router = APIRouter()

_GROUPS = 6


@router.get("/trends")
def trends_page(
    request: Request,
    services: AppServices,
    _: Viewer,
    period: Annotated[Period, Depends(chosen_period(usual_days=1))],
) -> Response:
    with services.database.begin() as connection:
        rows = tallies.between(connection, period.start, period.end, period.step)
        health = model_health.measure(connection)
        largest, growing = browse.largest(connection, _GROUPS), browse.growing(connection, _GROUPS)
    models = {"health": health, "largest_drift": max(health.drift.values(), key=abs, default=0)}
    groups = {"largest": largest, "growing": growing}
    return page(request, "trends", period=period, **_figures(rows, period), **models, **groups)


def _figures(rows: Sequence[Row], period: Period) -> dict[str, Any]:
    actions, by_action, by_emotion, sums, sizes = (Counter[Any]() for _ in range(5))
    for row in rows:
        actions[row.action] += row.posts
        by_action[row.start, row.action] += row.posts
        if row.emotion:
            by_emotion[row.start, row.emotion] += row.posts
        for risk, count in tallies.COUNT_OF.items():
            sums[row.start, risk] += getattr(row, risk)
            sizes[row.start, risk] += getattr(row, count)
    steps = (period.start, period.end, period.step)
    return {
        "actions": actions,
        "unread": sum(row.posts - row.scored for row in rows),
        "by_action": charts.counts("Posts by action", by_action, *steps),
        "by_emotion": charts.counts("Posts with a picture, by emotion", by_emotion, *steps),
        "mean_risks": charts.means("Mean risks", sums, sizes, *steps),
    }


@router.get("/retrainings/{run}")
def retraining_report(
    services: AppServices, _: Viewer, run: Annotated[int, Path(ge=0, lt=2**63)]
) -> Response:
    """Send a retraining run's report as a download.

    It cannot be shown inline: the console's content security policy forbids its styles and plots.
    """
    with services.database.begin() as connection:
        if (report := retrainings.report(connection, run)) is None:
            raise HTTPException(404, "That run has no report.")
    saved_as = {"Content-Disposition": f'attachment; filename="retrain-{run}.html"'}
    return Response(report, media_type="text/html", headers=saved_as)
