"""What the console works with. Whatever is large is loaded only once it is needed."""

import multiprocessing
import threading
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import numpy as np
from fastapi import Depends, Request
from pebble import ProcessPool

from memesift_core.errors import Outage
from memesift_core.settings import Settings
from memesift_models.bundles.bundle import ServingConfig
from memesift_models.serving.client import TorchServeAnalyzer
from memesift_workers.ingest.pipeline import Pipeline
from memesift_workers.ingest.readers import Readers, follow_parent
from memesift_workers.moderation.evaluator import Rulebook
from memesift_workers.moderation.reevaluate import drain_pending
from memesift_workers.store import bundles
from memesift_workers.store.database import Database

Result = TypeVar("Result")

_IDLE_SECONDS = 300
_ERRAND_SECONDS = 300
_REVISED_AT_ONCE = 250


class Services:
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

    def live_config(self) -> ServingConfig:
        with self.database.begin() as connection:
            return bundles.live(connection, ServingConfig.from_settings(self.settings))

    def revise(self) -> None:
        """Change the first verdicts now, so that the next page shows them. The rest follow."""
        drain_pending(self.database, self.rulebook, _REVISED_AT_ONCE)

    def revise_the_rest(self) -> None:
        drain_pending(self.database, self.rulebook)

    def description_vector(self, encoder: str, description: str) -> np.ndarray:
        return self._errand(_description_vector, encoder, description)

    def explanation(self, jpeg: bytes, caption: str, label: str) -> bytes:
        return self._errand(_explanation, self.live_config(), jpeg, caption, label)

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
    from memesift_models.serving.describe import description_vector

    return description_vector(encoder, description)


def _explanation(config: ServingConfig, jpeg: bytes, caption: str, label: str) -> bytes:
    from memesift_models.serving.explain import explain

    return explain(config, jpeg, caption, label).png


async def _services_of(request: Request) -> Services:
    return request.app.state.services


AppServices = Annotated[Services, Depends(_services_of)]
