"""The pages on which an admin runs the team: users, webhooks, models and the log of changes."""

from fastapi import APIRouter

from memesift_console.pages.administration import changes, models, retrains, users, webhooks

router = APIRouter()

for _module in (users, webhooks, models, retrains, changes):
    router.include_router(_module.router)
