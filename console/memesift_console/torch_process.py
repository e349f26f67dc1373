"""Run the jobs that need PyTorch in a process of their own, which ends when it has been idle.

PyTorch takes gigabytes, and most consoles seldom need it.
"""

import multiprocessing
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from pebble import ProcessPool

from memesift_core.errors import Outage
from memesift_models.bundles.bundle import ServingConfig
from memesift_models.bundles.manifest import Encoders
from memesift_workers.ingest.spawn import follow_parent

Result = TypeVar("Result")

_IDLE_SECONDS = 300
_JOB_SECONDS = 300


class TorchProcess:
    """Each method blocks, and raises `Outage` if another job keeps the process busy."""

    def __init__(self) -> None:
        self._pool: ProcessPool | None = None
        self._idle: threading.Timer | None = None
        self._busy = threading.Lock()

    def description_vector(self, encoders: Encoders, description: str) -> np.ndarray:
        return self._run(_description_vector, encoders, description)

    def explanation(self, config: ServingConfig, jpeg: bytes, caption: str, label: str) -> bytes:
        return self._run(_explanation, config, jpeg, caption, label)

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.stop()
            pool.join()

    def _run(self, job: Callable[..., Result], *arguments: Any) -> Result:
        if not self._busy.acquire(timeout=30):
            raise Outage("The console is busy with another explanation or description.")
        try:
            if self._idle:
                self._idle.cancel()
            context = multiprocessing.get_context("spawn")
            self._pool = self._pool or ProcessPool(1, initializer=follow_parent, context=context)
            return self._pool.schedule(job, list(arguments), timeout=_JOB_SECONDS).result()
        finally:
            self._idle = threading.Timer(_IDLE_SECONDS, self.close)
            self._idle.daemon = True
            self._idle.start()
            self._busy.release()


def _description_vector(encoders: Encoders, description: str) -> np.ndarray:
    from memesift_models.serving.describe import description_vector

    return description_vector(encoders.picture, description, encoders.picture_pin)


def _explanation(config: ServingConfig, jpeg: bytes, caption: str, label: str) -> bytes:
    from memesift_models.serving.explain import explain

    return explain(config, jpeg, caption, label).png
