"""Serve the trends page: what is being posted, how scores move, and how the models are doing."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response

from memesift_console.access import Viewer
from memesift_console.charts import over_time
from memesift_console.rendering import page
from memesift_console.services import AppServices
from memesift_models.bundles.manifest import RISKS
from memesift_workers.store import retrainings, tallies
from memesift_workers.store.queries import browse, model_health

router = APIRouter()

_GROUPS = 6


@router.get("/trends")
def trends_page(
    request: Request,
    services: AppServices,
    _: Viewer,
    days: Annotated[int, Query(ge=1, le=365)] = 1,
) -> Response:
    unit, step = ("hour", timedelta(hours=1)) if days <= 2 else ("day", timedelta(days=1))
    end = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    end = end if unit == "hour" else end.replace(hour=0)
    start = end - timedelta(days) + step
    with services.database.begin() as connection:
        totals, measured = (
            tallies.since(connection, start, unit),
            model_health.measure(connection),
        )
        groups = {
            "largest": browse.largest(connection, _GROUPS),
            "growing": browse.growing(connection, _GROUPS),
        }
    actions, emotions, posts, sums = (Counter[Any]() for _ in range(4))
    for row in totals:
        actions[row.start, row.action] += int(row.posts)
        emotions[row.start, row.emotion or "none"] += int(row.posts)
        posts[row.start] += int(row.posts)
        sums.update({(row.start, risk): getattr(row, risk) for risk in RISKS})
    means = {key: round(total / posts[key[0]], 3) for key, total in sums.items() if posts[key[0]]}
    charts = [
        over_time("Posts by action", +actions, start, end, step),
        over_time("Posts by emotion", +emotions, start, end, step),
        over_time("Mean risks", means, start, end, step, stacked=False),
    ]
    return page(request, "trends", days=days, charts=charts, health=measured, **groups)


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
