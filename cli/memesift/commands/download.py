from memesift_local import downloads, stack
from memesift_local.home import SERVERS
from memesift_models.describe import description_vector
from memesift_workers.settings import load_settings


def download(servers: list[str]) -> None:
    settings = load_settings()
    stack.download(servers or SERVERS, settings)
    description_vector(settings.choice().bundles()[0].manifest.encoders.picture, "")
    print("All is here. For a machine with no network, copy these to the same paths there, and")
    print("set HF_HUB_OFFLINE=1:", *downloads.folders(), sep="\n  ")
