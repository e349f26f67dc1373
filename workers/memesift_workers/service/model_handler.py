"""The handler that `memesift serve` runs, which follows the store's live bundle."""

import json
import threading
import time
from contextlib import suppress
from pathlib import Path

import structlog

from memesift_core.errors import Outage, UserError
from memesift_core.settings import Settings
from memesift_models.bundles.bundle import Bundle, ServingConfig
from memesift_models.serving import handler
from memesift_workers.service.live_bundle import find_live
from memesift_workers.store import bundles
from memesift_workers.store.database import Database

_POLL_SECONDS = 1
_RETRY_SECONDS = 60

log = structlog.get_logger()


class Handler(handler.Handler):
    def start(self, configured: ServingConfig) -> None:
        """Serve the live bundle. If Postgres is not up yet, serve the one that was last live."""
        settings = Settings()
        self._configured, self._database = configured, Database(settings.database_url)
        self._last_live_file = settings.home / "live-bundle.json"
        self._promotion: object = "not yet known"
        self._serving: ServingConfig | None = None
        self._refused_at: float | None = None
        self._catch_up()
        if self._serving is None:
            self.serve(self._remembered() or configured)
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            self._catch_up()

    def _catch_up(self) -> None:
        try:
            with self._database.begin() as connection:
                promotion = bundles.promotion(connection)
                again = self._refused_at and time.monotonic() > self._refused_at + _RETRY_SECONDS
                if promotion == self._promotion and not again:
                    return
                self._promotion, self._refused_at = promotion, None
                config = find_live(connection, self._configured)
            if config != self._serving:
                self.serve(config)
                self._serving = config
                names = [self._configured.bundle.manifest.version, str(config.bundle.folder)]
                self._last_live_file.write_text(json.dumps([*names, config.alone]))
        except Outage:
            self._promotion = "not yet known"
        except Exception as error:  # whatever is wrong with it, the old one goes on serving
            self._refused_at = time.monotonic()
            log.error("the promoted bundle is refused", cause=str(error))

    def _remembered(self) -> ServingConfig | None:
        with suppress(OSError, ValueError, UserError):
            configured, folder, alone = json.loads(self._last_live_file.read_bytes())
            if configured == self._configured.bundle.manifest.version:
                return ServingConfig(Bundle.open(Path(folder)), alone)
        return None
