"""Stand-ins for the light and the heavy readers. A picture is heavy if its caption says so."""

import threading

from memesift_models.media.budget import TooHeavy
from memesift_workers.ingest import reader_process
from tests.site import Described


class Light(Described):
    def _decode(self, data):
        return TooHeavy() if b"heavy" in data else super()._decode(data)

    def close(self):
        pass


class Heavy(Described):
    """Lists what it has begun to read, and holds it while `may_finish` is clear."""

    def __init__(self):
        self.begun, self.may_finish = [], threading.Event()
        self.may_finish.set()

    def _decode(self, data):
        self.begun.append(data)
        assert self.may_finish.wait(60)
        return super()._decode(data)


def spin(*_):
    """Stand for a decoder that stays in native code, under a reader process's real limit."""
    with reader_process._cpu_limit(0.05):
        sum(range(10**12))
