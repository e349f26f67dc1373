"""Download what the tests need before pytest starts, which would hide the progress."""

from memesift_core.settings import Settings
from memesift_local import downloads, stack
from memesift_local.home import SERVERS


def oldest_postgres_bin():
    """The oldest Postgres that we support. conda-forge has no later pgvector for it."""
    return downloads.postgres_bin(16, ">=0.7")


if __name__ == "__main__":
    stack.download(SERVERS, Settings())
    oldest_postgres_bin()
