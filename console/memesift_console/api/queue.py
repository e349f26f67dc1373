"""Take cards from the queue."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from memesift_console.access import Moderator, Viewer
from memesift_console.api.fields import Id, Limit
from memesift_console.api.problems import problems
from memesift_console.rendering import Text
from memesift_console.services import AppServices
from memesift_workers.domain.decisions import Scope
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.moderation.decide import Conflict, Forbidden
from memesift_workers.moderation.escalate import escalate, hand_back
from memesift_workers.moderation.queue import hand_out, usual_scope
from memesift_workers.moderation.shown import Shown, shown_of
from memesift_workers.store import cards, posts

router = APIRouter()


class Report(BaseModel):
    id: str = Field(description="The post that was reported.")
    kind: str = Field(description="`report` or `appeal`.")
    reason: str | None
    reporter: str | None
    received_at: datetime


class Card(BaseModel):
    card: str
    id: str = Field(description="The card's most urgent post. Decide on this one.")
    edition: int
    scope: Scope = Field(description="The scope that suits the card.")
    waiting: int = Field(description="Posts that wait on this card.")
    copies: int = Field(description="Posts in its copy group.")
    text: str | None
    audit: bool
    verdict: Verdict
    token: str = Field(description="Stands for what this card shows. Send it with the decision.")
    rules: list[str] = Field(description="The rules that have fired, which an allow excuses.")
    reports: list[Report] = Field(description="The oldest open reports, which a decision answers.")
    more_reports: bool = Field(description="Whether others stay open after an allow.")
    waiting_since: datetime | None
    escalated: bool = Field(description="Whether it waits for an admin.")
    note: str | None = Field(description="From whoever escalated it or handed it back.")


class EscalateRequest(BaseModel):
    id: Id
    note: Annotated[Text, Field(max_length=5_000)] = ""
    hand_back: bool = Field(False, description="Returns the card to the moderators.")


@router.get("/queue", name="cards")
def list_cards(
    services: AppServices,
    user: Viewer,
    reason: Text = "",
    channel: Text = "",
    emotion: Text = "",
    language: Text = "",
    limit: Limit = 10,
    claim: bool = True,
) -> list[Card]:
    """List the most urgent cards.

    A moderator holds them for two minutes, unless `claim` is false.
    """
    with services.database.begin() as connection:
        rows = hand_out(
            connection, user, cards.Filters(reason, channel, emotion, language), limit, claim
        )
    with services.database.begin() as connection:
        return [_card(shown_of(connection, row)) for row in rows]


@router.post("/queue/keep", status_code=204)
def keep(services: AppServices, user: Moderator) -> None:
    """Hold your cards for two minutes more."""
    with services.database.begin() as connection:
        cards.renew(connection, user.name)


@router.post("/escalate", status_code=204, name="escalate", responses=problems(409))
def escalate_card(services: AppServices, user: Moderator, request: EscalateRequest) -> None:
    """Pass a post's card to the admins, with a note that says why."""
    try:
        with services.database.begin() as connection:
            (hand_back if request.hand_back else escalate)(
                connection, user, request.id, request.note
            )
    except (Conflict, Forbidden) as refusal:
        raise HTTPException(409 if isinstance(refusal, Conflict) else 403, str(refusal)) from None


def _card(shown: Shown) -> Card:
    row, post = shown.post, posts.as_post(shown.post)
    plain = ("card", "id", "edition", "waiting", "text", "audit")
    return Card(
        **{name: getattr(row, name) for name in plain},
        scope=usual_scope(row),
        copies=row.size,
        verdict=post.verdict(),
        token=shown.token,
        rules=[each.rule for each in post.fired if not each.shadow],
        reports=[
            Report(
                id=each.post,
                kind=each.kind,
                reason=each.reason,
                reporter=each.reporter,
                received_at=each.received_at,
            )
            for each in shown.reports
        ],
        more_reports=shown.has_more_reports,
        waiting_since=shown.card.waiting_since if shown.card else None,
        escalated=bool(shown.card and shown.card.is_escalated),
        note=shown.card.note if shown.card else None,
    )
