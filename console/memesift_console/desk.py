"""What the console works with. Whatever is large is loaded only once it is needed."""

import multiprocessing
import threading
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import numpy as np
from fastapi import Depends, Request
from pebble import ProcessPool

from memesift_models.bundle import Choice
from memesift_models.client import TorchServeAnalyzer
from memesift_models.errors import Outage
from memesift_workers.pipeline import Pipeline
from memesift_workers.readers import Readers, follow_parent
from memesift_workers.settings import Settings
from memesift_workers.store import bundles
from memesift_workers.store.database import Database
from memesift_workers.store.judging import Rulebook
from memesift_workers.store.reconsider import work_off

Result = TypeVar("Result")

_IDLE_SECONDS = 300
_ERRAND_SECONDS = 300
_REVISED_AT_ONCE = 250


class Desk:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.rulebook = Rulebook.open(settings)
        self.database = Database(settings.database_url)
        self._pipeline: Pipeline | None = None
        self._helper: ProcessPool | None = None
        self._idle: threading.Timer | None = None
        self._starting, self._helping = threading.Lock(), threading.Lock()

    def pipeline(self) -> Pipeline:
        with self._starting:
            if self._pipeline is None:
                readers = Readers(self.settings.model_copy(update={"threads": 1}))
                analyzer = TorchServeAnalyzer(self.settings.torchserve_url)
                self._pipeline = Pipeline(readers, analyzer, self.database, self.rulebook)
            return self._pipeline

    def choice(self) -> Choice:
        with self.database.begin() as connection:
            return bundles.live(connection, self.settings.choice())

    def revise(self) -> None:
        """Change the first verdicts now, so that the next page shows them. The rest follow."""
        work_off(self.database, self.rulebook, _REVISED_AT_ONCE)

    def revise_the_rest(self) -> None:
        work_off(self.database, self.rulebook)

    def description_vector(self, encoder: str, description: str) -> np.ndarray:
        return self._errand(_description_vector, encoder, description)

    def explanation(self, jpeg: bytes, caption: str, label: str) -> bytes:
        return self._errand(_explanation, self.choice(), jpeg, caption, label)

    def close(self) -> None:
        self._dismiss()
        if self._pipeline:
            self._pipeline.readers.close()

    def _errand(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """PyTorch takes gigabytes, so it lives in a process that leaves when it is idle."""
        if not self._helping.acquire(timeout=30):
            raise Outage("The console is busy with another explanation or description.")
        try:
            if self._idle:
                self._idle.cancel()
            context = multiprocessing.get_context("spawn")
            self._helper = self._helper or ProcessPool(
                1, initializer=follow_parent, context=context
            )
            return self._helper.schedule(
                function, list(arguments), timeout=_ERRAND_SECONDS
            ).result()
        finally:
            self._idle = threading.Timer(_IDLE_SECONDS, self._dismiss)
            self._idle.daemon = True
            self._idle.start()
            self._helping.release()

    def _dismiss(self) -> None:
        helper, self._helper = self._helper, None
        if helper:
            helper.stop()
            helper.join()


def _description_vector(encoder: str, description: str) -> np.ndarray:
    from memesift_models.describe import description_vector

    return description_vector(encoder, description)


def _explanation(choice: Choice, jpeg: bytes, caption: str, label: str) -> bytes:
    from memesift_models.explain import explain

    return explain(choice, jpeg, caption, label).png


async def _desk_of(request: Request) -> Desk:
    return request.app.state.desk


OurDesk = Annotated[Desk, Depends(_desk_of)]
