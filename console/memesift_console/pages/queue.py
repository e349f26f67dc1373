"""The queue page, and the cards that its script loads."""

from fastapi import APIRouter, Request, Response

from memesift_console.access import Viewer
from memesift_console.charts import EMOTIONS
from memesift_console.rendering import Text, page
from memesift_console.services import AppServices
from memesift_workers.domain.policy.policy import CAPPED, FAILED
from memesift_workers.moderation.queue import hand_out, usual_scope
from memesift_workers.store import cards

router = APIRouter()

CARDS = 6

_OTHER_REASONS = ("reported", "appealed", "bank", "variant_of_removed", "audit", CAPPED, FAILED)


@router.get("/")
@router.get("/queue/cards")
def queue_page(
    request: Request,
    services: AppServices,
    user: Viewer,
    reason: Text = "",
    channel: Text = "",
    emotion: Text = "",
    held: Text = "",
) -> Response:
    filters = cards.Filters(reason, channel, emotion)
    with services.database.begin() as connection:
        rows = hand_out(connection, user, filters, CARDS, held=held.split())
    with services.database.begin() as connection:
        sizes = cards.sizes(connection, user.name)
        rules = services.rulebook.policy.refresh(connection).rules
    shown = [(row, usual_scope(row)) for row in rows]
    values = {"cards": shown, "sizes": sizes, "filters": filters, "emotions": EMOTIONS}
    template = "queue" if request.url.path == "/" else "cards"
    return page(request, template, reasons=[*rules, *_OTHER_REASONS], **values)
