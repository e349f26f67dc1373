"""What the pages and the API work with. Whatever is large is loaded only once it is needed."""

import threading
from collections.abc import Sequence
from typing import Annotated

from fastapi import BackgroundTasks, Depends, Request
from sqlalchemy import Row

from memesift_console.torch_process import TorchProcess
from memesift_core.errors import UserError
from memesift_core.settings import Settings
from memesift_models.bundles.bundle import ServingConfig
from memesift_models.serving.client import TorchServeAnalyzer
from memesift_workers.ingest.pipeline import Pipeline
from memesift_workers.ingest.readers import Readers
from memesift_workers.moderation.reevaluate import AT_ONCE, drain_pending
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.service.live_bundle import find_live
from memesift_workers.store.database import Database
from memesift_workers.store.queries import search

_LONGEST_SEARCH = 500


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.rulebook = Rulebook.open(settings)
        self.database = Database(settings.database_url)
        self.torch = TorchProcess()
        self._pipeline: Pipeline | None = None
        self._starting = threading.Lock()

    def pipeline(self) -> Pipeline:
        with self._starting:
            if self._pipeline is None:
                readers = Readers(self.settings.model_copy(update={"threads": 1}))
                analyzer = TorchServeAnalyzer(self.settings.torchserve_url)
                self._pipeline = Pipeline(readers, analyzer, self.database, self.rulebook)
            return self._pipeline

    def live_config(self) -> ServingConfig:
        with self.database.begin() as connection:
            return find_live(connection, ServingConfig.from_settings(self.settings))

    def drain_pending(self, later: BackgroundTasks) -> None:
        """Reevaluate the first pending posts now, and the rest after the answer is sent."""
        drain_pending(self.database, self.rulebook, AT_ONCE)
        later.add_task(drain_pending, self.database, self.rulebook)

    def search(self, words: str, description: str, limit: int) -> Sequence[Row]:
        """Search the stream's memes by their words or by a description. Raises `UserError`."""
        if bool(words.strip()) == bool(description.strip()):
            raise UserError("Give either words or a description.")
        if words.strip():
            with self.database.begin() as connection:
                return search.by_words(connection, words[:_LONGEST_SEARCH], limit, scanned=False)
        manifest = self.live_config().bundles()[0].manifest
        vector = self.torch.description_vector(manifest.encoders, description[:_LONGEST_SEARCH])
        with self.database.begin() as connection:
            return search.by_description(connection, vector, manifest, limit, scanned=False)

    def close(self) -> None:
        self.torch.close()
        if self._pipeline:
            self._pipeline.readers.close()


async def _services_of(request: Request) -> Services:
    return request.app.state.services


AppServices = Annotated[Services, Depends(_services_of)]
