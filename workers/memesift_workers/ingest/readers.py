"""Decode pictures and run OCR in child processes, which can be killed if they hang."""

import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from importlib.metadata import version

from pebble import ProcessExpired, ProcessPool

from memesift_core.errors import Outage, Rejected
from memesift_core.settings import Settings
from memesift_models.media.budget import TooHeavy
from memesift_models.ocr.preprocess import DecodedPicture
from memesift_workers.ingest import reader_process
from memesift_workers.ingest.reader_process import OUT_OF_CPU_TIME, Engine, Limits
from memesift_workers.ingest.spawn import SecretlessContext

# Increase this when a change to decoding or OCR makes the stored captions out of date.
_REVISION = 4
# Google's client needs these to find its credentials, and to reach its servers.
_GOOGLE_VARIABLES = (
    *("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_*PROJECT", "GOOGLE_API_USE_*"),
    *("GOOGLE_EXTERNAL_ACCOUNT_*", "CLOUDSDK_CONFIG", "GCE_METADATA_*", "NO_GCE_CHECK"),
    *("*_PROXY", "*_proxy", "*_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"),
)

Outcome = DecodedPicture | Rejected | TooHeavy


@dataclass(frozen=True)
class Lane:
    """Says which pictures a pool of readers takes, and how much of the machine it gets."""

    limits: Limits | None = None
    """A picture that is past these limits comes back unread, as `TooHeavy`."""
    share: float = 1
    """The number of processes, as a share of `MEMESIFT_THREADS`."""
    niceness: int = 0
    seconds: float = 45
    """After this time, a picture comes back partly read."""
    patience: float = 1
    """How many times as long a picture may take while its process has to wait for a core."""
    timeout: float = 60
    """After this time, the picture's process is killed."""
    loads_early: bool = True
    """Whether the processes start before the first picture comes."""

    def processes(self, settings: Settings) -> int:
        return max(1, int(settings.threads * self.share))


EVERY_PICTURE = Lane()
LIGHT = Lane(Limits(passes=6, cpu_seconds=2))
# On a busy core this niceness gets a tenth of the time, so the lane must be patient.
HEAVY = Lane(share=0.5, niceness=10, patience=4, timeout=360, loads_early=False)


class Readers:
    """A pool of decoding and OCR processes, which get none of this process's secrets."""

    def __init__(self, settings: Settings, lane: Lane = EVERY_PICTURE) -> None:
        engine = "google" if settings.reader == "google" else f"rapidocr-{version('rapidocr')}"
        self.name = f"{engine}/{_REVISION}"
        self.count = lane.processes(settings)
        addresses = {"served": settings.torchserve_url, "google": settings.google_endpoint}
        self._engine = Engine(settings.reader, addresses.get(settings.reader, ""))
        self._lane = lane
        self._restarting = threading.Lock()
        self._start()

    def _start(self) -> None:
        self._pool = ProcessPool(
            self.count,
            initializer=reader_process.start,
            initargs=[self._engine, self._lane.niceness],
            context=SecretlessContext(_GOOGLE_VARIABLES if self._engine.kind == "google" else ()),
        )
        if self._lane.loads_early:
            self._loading = self._pool.schedule(reader_process.load, [self._engine])

    def wait_until_loaded(self) -> None:
        """Wait for the OCR engine to load early. Raises `UserError` if it cannot be set up."""
        self._loading.result()

    def preprocess(
        self, pictures: Mapping[str, bytes], side: int, read: bool = True
    ) -> Iterator[dict[str, Outcome]]:
        """Decode and read pictures, yielding whenever a process has ended its work on one.

        OCR is skipped unless `read` is true. A picture whose process crashes is tried once more.
        Raises `Outage` if the pool had to be restarted.
        """

        def start(key: str) -> Future[DecodedPicture]:
            engine = self._engine if read else Engine("none")
            arguments = [engine, pictures[key], side, lane.seconds, lane.patience, lane.limits]
            return pool.schedule(reader_process.read_picture, arguments, timeout=lane.timeout)

        pool, lane = self._pool, self._lane
        running: dict[Future[DecodedPicture], str] = {}
        crashed: set[str] = set()
        try:
            running |= {start(key): key for key in pictures}
            while running:
                results: dict[str, Outcome] = {}
                for task in wait(running, return_when=FIRST_COMPLETED).done:
                    key, outcome = running.pop(task), _outcome(task, lane)
                    if outcome is None and key not in crashed:
                        crashed.add(key)  # something else may have killed the process
                        running[start(key)] = key
                    else:
                        message = "The picture crashed the decoder or the reader twice."
                        results[key] = outcome or Rejected("reader_crashed", message)
                yield results
        except RuntimeError as error:  # pebble gives up its pool when a process dies between tasks
            with self._restarting:
                if pool is self._pool:  # another thread may have been first
                    self.close()
                    self._start()
            raise Outage(f"The readers were restarted: {error}") from None
        finally:
            for task in running:
                task.cancel()

    def close(self) -> None:
        self._pool.stop()
        self._pool.join()


def read_all(
    readers: Readers, pictures: Mapping[str, bytes], side: int
) -> dict[str, DecodedPicture | Rejected]:
    """Decode and read pictures, and wait for them all. Raises `Outage` and `TooHeavy`."""
    read = {}
    for outcomes in readers.preprocess(pictures, side):
        for key, outcome in outcomes.items():
            if isinstance(outcome, TooHeavy):
                raise outcome
            read[key] = outcome
    return read


def read_one(readers: Readers, data: bytes, side: int) -> DecodedPicture | Rejected:
    return read_all(readers, {"": data}, side)[""]


def _outcome(task: Future[DecodedPicture], lane: Lane) -> Outcome | None:
    """Return what became of a finished task's picture, or None if its process crashed."""
    try:
        return task.result()
    except (Rejected, TooHeavy) as refusal:
        return refusal
    except ProcessExpired as end:
        return TooHeavy() if lane.limits and end.exitcode == -OUT_OF_CPU_TIME else None
    except TimeoutError:
        message = f"Reading the picture took over {lane.timeout:g} s."
        return Rejected("timeout", message, retryable=True)
