"""Download what the tests need before pytest starts, which would hide the progress."""

from memesift_local import downloads, torchserve
from memesift_workers.settings import Settings

if __name__ == "__main__":
    downloads.postgres_bin()
    downloads.java()
    downloads.kafka_jars()
    torchserve.prepare_models(Settings())
