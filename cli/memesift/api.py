"""Judge and send posts from Python, with the same settings variables and file as the command."""

from memesift.client.client import Client
from memesift.loaded_judge import Judge, Source
from memesift_core.errors import Outage, UserError
from memesift_workers.domain.verdicts import Verdict

__all__ = ["Client", "Judge", "Outage", "UserError", "Verdict", "judge"]


def judge(*paths: Source) -> list[Verdict]:
    """Judge files, folders or URLs as `memesift scan` does. Raises `UserError`.

    It loads the models, which takes seconds. Keep a `Judge` if you call it more than once.
    """
    try:
        with Judge() as loaded:
            return loaded.scan(*paths)
    except Outage as outage:
        raise UserError(str(outage)) from None
