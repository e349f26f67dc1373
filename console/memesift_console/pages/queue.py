"""The queue page, and the news of its cards that its script asks for."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import StringConstraints
from sqlalchemy import Connection

from memesift_console.access import Viewer
from memesift_console.charts import EMOTIONS
from memesift_console.rendering import Text, page
from memesift_console.services import AppServices
from memesift_workers.domain.policy.policy import CAPPED, FAILED
from memesift_workers.moderation.last_decision import last_standing, name_of
from memesift_workers.moderation.queue import Held, hand_out, top_up, usual_scope
from memesift_workers.moderation.shown import shown_of
from memesift_workers.store import cards
from memesift_workers.store.queries.context import waiting_languages
from memesift_workers.store.users import User

router = APIRouter()

CARDS = 6

_OTHER_REASONS = (
    "reported",
    "appealed",
    "edited",
    "bank",
    "variant_of_removed",
    "audit",
    cards.ESCALATED,
)
_KEY, _CARD = "[0-9a-f]{64}", "[a-z]+-[0-9a-f]+"
_LISTED = Query(default_factory=list, max_length=100)


async def _filters(
    reason: Text = "", channel: Text = "", emotion: Text = "", language: Text = ""
) -> cards.Filters:
    return cards.Filters(reason, channel, emotion, language)


Filters = Annotated[cards.Filters, Depends(_filters)]
Key = Annotated[str, StringConstraints(pattern=f"^{_KEY}$")]
CardId = Annotated[str, StringConstraints(pattern=f"^{_CARD}$")]
HeldCard = Annotated[str, StringConstraints(pattern=f"^{_CARD} {_KEY} [0-9-]+$")]


@router.get("/")
def queue_page(request: Request, services: AppServices, user: Viewer, filters: Filters) -> Response:
    with services.database.begin() as connection:
        rows = hand_out(connection, user, filters, CARDS)
    with services.database.begin() as connection:
        reasons = [*services.rulebook.policy.refresh(connection).rules, *_OTHER_REASONS]
        values = _shared_values(connection, user, filters)
        values["cards"] = [shown_of(connection, row) for row in rows]
        values["languages"] = sorted({*waiting_languages(connection), filters.language} - {""})
    return page(request, "queue", reasons=[*reasons, CAPPED, FAILED], emotions=EMOTIONS, **values)


@router.get("/queue/cards")
def card_news(
    request: Request,
    services: AppServices,
    user: Viewer,
    filters: Filters,
    held: Annotated[list[HeldCard], _LISTED],
    saving: Annotated[list[CardId], _LISTED],
    undone: Annotated[list[Key], _LISTED],
) -> Response:
    """Render what has become of the `held` cards, and the cards that join them."""
    on_page = [Held(card, bytes.fromhex(key), token) for card, key, token in map(str.split, held)]
    keys = list(map(bytes.fromhex, undone))
    with services.database.begin() as connection:
        followed, rows = top_up(connection, user, filters, CARDS, on_page, saving, keys)
    with services.database.begin() as connection:
        values = _shared_values(connection, user, filters)
        values["cards"] = [shown_of(connection, row) for row in rows]
    return page(request, "cards", followed=followed, **values)


def _shared_values(connection: Connection, user: User, filters: cards.Filters) -> dict[str, Any]:
    last = last_standing(connection, user)
    return {
        "sizes": cards.sizes(connection, user.name),
        "last": last and {"decision": last[0].id, "name": name_of(last)},
        "filters": filters,
        "usual_scope": usual_scope,
    }
