"""Take cards from the queue."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from memesift_console.access import Moderator, Viewer
from memesift_console.api.fields import Limit
from memesift_console.rendering import Text
from memesift_console.services import AppServices
from memesift_workers.domain.decisions import Scope
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.moderation.queue import hand_out, usual_scope
from memesift_workers.store import cards, posts

router = APIRouter()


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


@router.get("/queue", name="cards")
def list_cards(
    services: AppServices,
    user: Viewer,
    reason: Text = "",
    channel: Text = "",
    emotion: Text = "",
    limit: Limit = 10,
    claim: bool = True,
) -> list[Card]:
    """List the most urgent cards.

    A moderator holds them for two minutes, unless `claim` is false.
    """
    with services.database.begin() as connection:
        rows = hand_out(connection, user, cards.Filters(reason, channel, emotion), limit, claim)
    plain = ("card", "id", "edition", "waiting", "text", "audit")
    return [
        Card(
            **{name: getattr(row, name) for name in plain},
            scope=usual_scope(row),
            copies=row.size,
            verdict=posts.as_post(row).verdict(),
        )
        for row in rows
    ]


@router.post("/queue/keep", status_code=204)
def keep(services: AppServices, user: Moderator) -> None:
    """Hold your cards for two minutes more."""
    with services.database.begin() as connection:
        cards.claim(connection, user.name)
