"""The pages on which an admin runs the team: users, webhooks, models and the log of changes."""

from memesift_console.pages.administration import changes, models, retrains, users, webhooks

MODULES = (users, webhooks, models, retrains, changes)
