"""The queue."""

from fastapi import APIRouter, Request, Response

from memesift_console.access import Viewer
from memesift_console.api.routes import hand_out, scope_for
from memesift_console.charts import EMOTIONS
from memesift_console.rendering import Text, page
from memesift_console.services import AppServices
from memesift_workers.domain.policy.policy import CAPPED, FAILED
from memesift_workers.store.queries import queue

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
    filters = queue.Filters(reason, channel, emotion)
    cards = [
        (card, scope_for(card))
        for card in hand_out(services, user, filters, CARDS, held=held.split())
    ]
    with services.database.begin() as connection:
        sizes, rules = (
            queue.sizes(connection, user.name),
            services.rulebook.policy.refresh(connection).rules,
        )
    values = {"cards": cards, "sizes": sizes, "filters": filters, "emotions": EMOTIONS}
    template = "queue" if request.url.path == "/" else "cards"
    return page(request, template, reasons=[*rules, *_OTHER_REASONS], **values)
