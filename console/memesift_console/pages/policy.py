"""Serve the page that shows the live policy, and backtests and applies a draft."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response

from memesift_console.access import Admin, Moderator, Viewer
from memesift_console.pages.forms import Field, done, page_with_notice
from memesift_console.pages.policy_history import differences
from memesift_console.services import AppServices, Services
from memesift_core.errors import UserError
from memesift_workers.domain.policy.checks import cautions
from memesift_workers.domain.policy.facts import fact_notes
from memesift_workers.domain.policy.policy import Policy
from memesift_workers.domain.statements import Circumstances
from memesift_workers.moderation.backtest import run_backtest
from memesift_workers.moderation.policies import Outdated, apply_policy, read_draft, vocabulary
from memesift_workers.store import counts, policies

router = APIRouter()

# The number of the policy that was live when the draft was opened.
Base = Annotated[int | None, Form(ge=0, lt=2**63)]

_DAYS, _MOST_MEMES, _NEWEST = 7, 20_000, 5


@router.get("/policy")
def policy_page(
    request: Request,
    services: AppServices,
    _: Viewer,
    restore: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
) -> Response:
    """Show the live policy. The draft starts as its text, or as that of the one to `restore`."""
    if restore is None:
        return _page(request, services)
    with services.database.begin() as connection:
        source = policies.find(connection, restore).source
    return _page(request, services, source=source)


@router.post("/policy/backtest")
def try_draft(
    request: Request, services: AppServices, _: Moderator, source: Field = "", base: Base = None
) -> Response:
    """Backtest a draft policy on recent memes, without applying it."""
    try:
        draft, now = _checked(services, source), datetime.now(UTC)
    except UserError as error:
        return _page(request, services, 400, source, base, fault=str(error))
    try:
        with services.database.begin() as connection:
            period = (now - timedelta(_DAYS), now)
            result = run_backtest(connection, services.rulebook, draft, *period, _MOST_MEMES)
    except UserError as error:
        return _page(request, services, 200, source, base, draft=draft, untested=str(error))
    return _page(request, services, 200, source, base, draft=draft, result=result)


@router.post("/policy/apply")
def apply(
    request: Request,
    services: AppServices,
    user: Admin,
    source: Field = "",
    base: Base = None,
    replace: Base = None,
) -> Response:
    """Apply a draft. `replace` is a later policy than its `base`, which the admin has now seen."""
    try:
        draft = _checked(services, source)
        with services.database.begin() as connection:
            is_new = apply_policy(
                connection, user.name, draft, base if replace is None else replace
            )
    except UserError as error:
        status = 409 if isinstance(error, Outdated) else 400
        return _page(request, services, status, source, base, fault=str(error))
    advice = " It judges new posts. A rescore applies it to stored ones." * is_new
    return done("/policy", f"The policy {draft.version} is live.{advice}")


def _checked(services: Services, source: str) -> Policy:
    heads = services.live_config().heads()
    with services.database.begin() as connection:
        known = vocabulary(connection, heads)
    return read_draft(source.replace("\r\n", "\n"), "The draft", known)


def _page(
    request: Request,
    services: Services,
    status: int = 200,
    source: str | None = None,
    base: int | None = None,
    **values: Any,
) -> Response:
    heads = services.live_config().heads()
    with services.database.begin() as connection:
        # Read first, so that a policy which is applied meanwhile makes the draft outdated.
        number = policies.live_id(connection) or 0
        live, known = services.rulebook.policy.refresh(connection), vocabulary(connection, heads)
        values |= {
            "applied": policies.find(connection, number) if number else None,
            "history": policies.history(connection, limit=_NEWEST),
            "spent": counts.removals_today(connection),
        }
    line = re.search(r"\bline (\d+)", values.get("fault", ""))
    draft = values.get("draft")
    values |= {
        "live": live,
        "number": number,
        "source": live.source if source is None else source,
        "base": number if base is None else base,
        "edits": [] if source is None else differences(live.source, source),
        "faulty_line": line and line[1],
        "cautions": list(cautions(live, known)),
        "draft_cautions": list(cautions(draft, known)) if draft else [],
        "statements": _sample_statements(live),
        "facts": fact_notes(),
        "known": known,
    }
    return page_with_notice(request, "policy", status, days=_DAYS, most=_MOST_MEMES, **values)


def _sample_statements(policy: Policy) -> dict[str, dict[str, str]]:
    """Return what an author would be told of a moderator's removal, by category and language."""
    samples = {}
    for name, category in policy.wording.every_category.items():
        case = Circumstances(
            category=name, source="moderator", automated=False, detected_automatically=False
        )
        samples[name] = {each: policy.wording.statement(case, each).text for each in category.words}
    return samples
