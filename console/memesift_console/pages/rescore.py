"""Serve the page that starts a rescore, shows its progress and stops it."""

from datetime import UTC, datetime, timedelta
from typing import Any

from fastapi import APIRouter, Request, Response

from memesift_console.access import Admin
from memesift_console.pages.forms import Field, Number, done, page_with_notice
from memesift_console.rescoring import carry_on_rescores
from memesift_console.services import AppServices, Services
from memesift_core.errors import UserError
from memesift_workers.moderation.rescore import start_rescore, stop_rescore
from memesift_workers.store import rescores

router = APIRouter(lifespan=carry_on_rescores)

_NEWEST = 20
_MINUTE = "%Y-%m-%dT%H:%M"


@router.get("/rescore")
def rescore_page(request: Request, services: AppServices, _: Admin) -> Response:
    return _page(request, services, since=f"{datetime.now(UTC) - timedelta(1):{_MINUTE}}")


@router.post("/rescore")
def start(
    request: Request, services: AppServices, user: Admin, since: Field = "", until: Field = ""
) -> Response:
    try:
        first, last = _time(since), _time(until) if until else datetime.now(UTC)
        if first >= last:
            raise UserError("The period must start before it ends.")
        with services.database.begin() as connection:
            start_rescore(connection, user.name, first, last)
    except UserError as error:
        return _page(request, services, 400, since=since, until=until, problem=str(error))
    return done("/rescore", "The rescore has started. It goes on if you close this page.")


@router.post("/rescore/{number}/stop")
def stop(services: AppServices, user: Admin, number: Number) -> Response:
    with services.database.begin() as connection:
        stop_rescore(connection, user.name, number)
    return done("/rescore", "The rescore has ended. The verdicts that it changed stay changed.")


def _time(text: str) -> datetime:
    try:
        return datetime.strptime(text, _MINUTE).replace(tzinfo=UTC)
    except ValueError:
        raise UserError(f"Cannot read the time {text!r}. Write it as 2027-01-31T09:00.") from None


def _page(request: Request, services: Services, status: int = 200, **values: Any) -> Response:
    with services.database.begin() as connection:
        jobs, live = (
            rescores.newest(connection, _NEWEST),
            services.rulebook.policy.refresh(connection),
        )
    return page_with_notice(request, "rescore", status, jobs=jobs, live=live, **values)
