"""What the pages and the API work with. Whatever is large is loaded only once it is needed."""

import math
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated, TypeVar

from fastapi import BackgroundTasks, Depends, Request
from sqlalchemy import Row

from memesift_console.admission import Admission, BoundedThreads
from memesift_console.torch_process import TorchProcess
from memesift_core.settings import Settings
from memesift_models.bundles.bundle import ServingConfig
from memesift_models.media.budget import TooHeavy
from memesift_models.serving.client import TorchServeAnalyzer
from memesift_workers import metrics
from memesift_workers.ingest.pipeline import Pipeline
from memesift_workers.ingest.readers import HEAVY, LIGHT, Lane, Readers
from memesift_workers.moderation.reevaluate import AT_ONCE, drain_pending
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.service.live_bundle import find_live
from memesift_workers.store import bundles
from memesift_workers.store.database import Database
from memesift_workers.store.queries import search

Result = TypeVar("Result")


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.rulebook = Rulebook.open(settings)
        self.database = Database(settings.database_url)
        self.torch = TorchProcess()
        self._pipelines: dict[Lane, Pipeline] = {}
        self._live: tuple[Row | None, ServingConfig] | None = None
        self._starting = threading.Lock()
        self._light = BoundedThreads(Admission("light", places=32, retry_seconds=2), threads=16)
        # With one thread, copies of a file that come together are read once.
        self._heavy = BoundedThreads(Admission("heavy", places=4, retry_seconds=30), threads=1)
        self._describing = Admission("describe", places=8, retry_seconds=5)
        self.submitting = BoundedThreads(Admission("messages", 32, retry_seconds=1), threads=8)
        self.waiting = Admission("waiting", places=32, retry_seconds=2)

    async def with_pipeline(self, job: Callable[[Pipeline], Result]) -> Result:
        """Run a job that reads a picture, in the light lane or else again in the heavy one.

        Raises an `HTTPException` of 429 if the lane is full.
        """
        try:
            return await self._light.run(lambda: job(self._pipeline(LIGHT)))
        except TooHeavy:
            return await self._heavy.run(lambda: job(self._pipeline(HEAVY)))

    @cached_property
    def configured(self) -> ServingConfig:
        """Open the bundle that the settings name, whose checksums are then not verified again."""
        return ServingConfig.from_settings(self.settings)

    def live_config(self) -> ServingConfig:
        """Return what is served. Opening a bundle verifies its files, so that is done once."""
        with self.database.begin() as connection:
            promotion, live = bundles.promotion(connection), self._live
            if not live or live[0] != promotion:
                config = find_live(connection, ServingConfig.from_settings(self.settings))
                live = self._live = (promotion, config)
        return live[1]

    def drain_pending(self, later: BackgroundTasks) -> None:
        """Reevaluate the first pending posts now, and the rest after the answer is sent."""
        self._drain(AT_ONCE)
        later.add_task(self._drain, math.inf)

    def search_by_description(self, description: str, limit: int) -> Sequence[Row]:
        manifest = self.live_config().bundles()[0].manifest
        with self._describing.place():
            vector = self.torch.description_vector(manifest.encoders, description)
        with self.database.begin() as connection:
            return search.by_description(connection, vector, manifest, limit, scanned=False)

    def explanation(self, jpeg: bytes, caption: str, label: str) -> bytes:
        with self._describing.place():
            return self.torch.explanation(self.live_config(), jpeg, caption, label)

    def close(self) -> None:
        self.torch.close()
        for pipeline in self._pipelines.values():
            pipeline.readers.close()

    def _pipeline(self, lane: Lane) -> Pipeline:
        with self._starting:
            if lane not in self._pipelines:
                readers = Readers(self.settings.model_copy(update={"threads": 1}), lane)
                analyzer = TorchServeAnalyzer(self.settings.torchserve_url)
                self._pipelines[lane] = Pipeline(
                    readers, analyzer, self.database, self.rulebook, parks=False
                )
            return self._pipelines[lane]

    def _drain(self, most: float) -> None:
        metrics.count_revisions(drain_pending(self.database, self.rulebook, most) or ())


async def _services_of(request: Request) -> Services:
    return request.app.state.services


AppServices = Annotated[Services, Depends(_services_of)]
