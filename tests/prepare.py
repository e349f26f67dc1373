"""Download what the tests need before pytest starts, which would hide the progress."""

from memesift_core.settings import Settings
from memesift_local import stack
from memesift_local.home import SERVERS

if __name__ == "__main__":
    stack.download(SERVERS, Settings())
