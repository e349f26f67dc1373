"""Serve the pages that show, backtest, apply and roll back the policy."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from memesift_console.access import Admin, Moderator, Viewer
from memesift_console.rendering import Text, page
from memesift_console.services import AppServices, Services
from memesift_core.errors import UserError
from memesift_workers.domain.policy.cautions import cautions
from memesift_workers.domain.policy.files import parse_policy, try_out
from memesift_workers.domain.policy.policy import Policy
from memesift_workers.moderation.backtest import run_backtest
from memesift_workers.store import policies, word_lists

router = APIRouter()

Source = Annotated[Text, Form()]

_DAYS, _MOST_MEMES = 7, 20_000


@router.get("/policy")
def policy_page(request: Request, services: AppServices, _: Viewer) -> Response:
    return _page(request, services)


@router.post("/policy/backtest")
def try_draft(request: Request, services: AppServices, _: Moderator, source: Source) -> Response:
    """Backtest a draft policy on recent memes, without applying it."""
    try:
        draft, now = _checked(services, source), datetime.now(UTC)
        with services.database.begin() as connection:
            result = run_backtest(connection, draft, now - timedelta(_DAYS), now, _MOST_MEMES)
    except UserError as error:
        return _page(request, services, 400, source=source, problem=str(error))
    return _page(request, services, source=source, draft=draft, result=result)


@router.post("/policy/apply")
def apply(request: Request, services: AppServices, user: Admin, source: Source) -> Response:
    try:
        draft = _checked(services, source)
    except UserError as error:
        return _page(request, services, 400, source=source, problem=str(error))
    with services.database.begin() as connection:
        policies.apply(connection, draft, user.name)
    return RedirectResponse("/policy", 303)


@router.post("/policy/rollback")
def roll_back(services: AppServices, _: Admin) -> Response:
    with services.database.begin() as connection:
        policies.roll_back(connection)
    return RedirectResponse("/policy", 303)


def _checked(services: Services, source: str) -> Policy:
    """Parse a draft policy, and try its rules with the live bundle's heads. Raises `UserError`."""
    draft = parse_policy(source.replace("\r\n", "\n"), "The draft")
    try_out(draft, "The draft", services.live_config().heads())
    return draft


def _page(request: Request, services: Services, status: int = 200, **values: Any) -> Response:
    with services.database.begin() as connection:
        live, history = services.rulebook.policy.refresh(connection), policies.history(connection)
        lists = word_lists.names(connection)
    shown = {
        "live": live,
        "cautions": list(cautions(values.get("draft", live), lists)),
        "history": history,
        "source": live.source,
        "days": _DAYS,
        "most": _MOST_MEMES,
    }
    return page(request, "policy", status, **shown | values)
