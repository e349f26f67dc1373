"""Download the servers and models for offline use, for `memesift download`."""

from memesift_core.settings import load_settings
from memesift_local import downloads, stack
from memesift_local.home import SERVERS
from memesift_models.bundles.bundle import ServingConfig
from memesift_models.serving.describe import description_vector


def download(servers: list[str]) -> None:
    settings = load_settings()
    stack.download(servers or SERVERS, settings)
    encoders = ServingConfig.from_settings(settings).bundles()[0].manifest.encoders
    description_vector(encoders.picture, "", encoders.picture_pin)
    print("All is here. For a machine with no network, copy these to the same paths there, and")
    print("set HF_HUB_OFFLINE=1:", *downloads.folders(), sep="\n  ")
