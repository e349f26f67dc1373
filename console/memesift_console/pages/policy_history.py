"""Serve the policy's history, each version with its differences, and roll the live one back."""

from difflib import SequenceMatcher
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Form, Request, Response

from memesift_console.access import Admin, Viewer
from memesift_console.pages.forms import Before, Number, done, page_with_notice
from memesift_console.services import AppServices, Services
from memesift_workers.moderation.policies import Outdated, roll_back
from memesift_workers.store import policies

router = APIRouter()

_PAGE, _CONTEXT = 50, 3


class Line(NamedTuple):
    """A line of a difference, with its number in the old text, in the new one, or in both."""

    old: int | None
    new: int | None
    text: str


def differences(old: str, new: str) -> list[list[Line]]:
    """Return each run of changed lines, with a few unchanged ones around it."""
    before, after = (each.replace("\r\n", "\n").rstrip().split("\n") for each in (old, new))
    runs = []
    for group in SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT):
        lines = []
        for kind, start, end, new_start, new_end in group:
            for at in range(start, end):
                kept_as = at - start + new_start + 1 if kind == "equal" else None
                lines.append(Line(at + 1, kept_as, before[at]))
            if kind != "equal":
                lines += [Line(None, at + 1, after[at]) for at in range(new_start, new_end)]
        runs.append(lines)
    return runs


@router.get("/policy/history")
def history_page(
    request: Request,
    services: AppServices,
    _: Viewer,
    before: Before = None,
) -> Response:
    with services.database.begin() as connection:
        rows, number = policies.history(connection, before, _PAGE + 1), policies.live_id(connection)
    values = {"history": rows[:_PAGE], "has_more": len(rows) > _PAGE, "number": number}
    return page_with_notice(request, "policy_history", 200, **values)


@router.get("/policy/history/{number}")
def version_page(request: Request, services: AppServices, _: Viewer, number: Number) -> Response:
    return _version(request, services, number)


@router.post("/policy/rollback")
def roll_back_live(
    request: Request,
    services: AppServices,
    user: Admin,
    number: Annotated[int, Form(ge=0, lt=2**63)],
) -> Response:
    """Roll back the policy that the form names, so that sending it twice counts once."""
    try:
        with services.database.begin() as connection:
            roll_back(connection, user.name, number)
            live = services.rulebook.policy.refresh(connection)
    except Outdated as error:
        return _version(request, services, number, 409, str(error))
    return done("/policy", f"Number {number} is rolled back. The policy {live.version} is live.")


def _version(
    request: Request, services: Services, number: int, status: int = 200, problem: str = ""
) -> Response:
    with services.database.begin() as connection:
        shown, live = policies.find(connection, number), policies.live_id(connection)
        old = services.rulebook.policy.starting.source
        old = policies.source(connection, shown.replaced) if shown.replaced else old
    values = {"shown": shown, "number": live, "edits": differences(old, shown.source)}
    return page_with_notice(request, "policy_version", status, problem=problem, **values)
