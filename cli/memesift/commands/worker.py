"""Run one stream worker, for `memesift worker`."""

from contextlib import closing

from memesift_core.settings import load_settings
from memesift_local import status
from memesift_local.home import is_free
from memesift_models.serving.client import TorchServeAnalyzer
from memesift_workers.ingest.readers import HEAVY, LIGHT, Readers
from memesift_workers.service.worker import run_worker


def work() -> None:
    given = load_settings()
    settings = status.joined(given).settings
    if not given.metrics_port and not is_free(settings.metrics_port):
        # Another worker has the home's port. This one takes any, and logs which.
        settings = settings.model_copy(update={"metrics_port": 0})
    with closing(Readers(settings, LIGHT)) as light, closing(Readers(settings, HEAVY)) as heavy:
        run_worker(settings, light, heavy, TorchServeAnalyzer(settings.torchserve_url))
