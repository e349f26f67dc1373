"""Decode pictures and run OCR in child processes, which can be killed if they hang."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import cache
from importlib.metadata import version

from pebble import ProcessExpired, ProcessPool

from memesift_core.errors import Outage, Rejected, UserError
from memesift_core.settings import Settings
from memesift_models.ocr.preprocess import DecodedPicture, preprocess
from memesift_models.ocr.reader import NoReader, Reader

SECONDS = 60
# Increase this when a change to decoding or OCR makes the stored captions out of date.
_REVISION = 3


class Readers:
    """A pool of decoding and OCR processes, which start loading at once in the background."""

    def __init__(self, settings: Settings) -> None:
        engine = "google" if settings.reader == "google" else f"rapidocr-{version('rapidocr')}"
        self.name = f"{engine}/{_REVISION}"
        addresses = {"served": settings.torchserve_url, "google": settings.google_endpoint}
        self._reader_config = (settings.reader, addresses.get(settings.reader, ""))
        self._count = settings.threads
        self._restarting = threading.Lock()
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPool(self._count, initializer=follow_parent, context=context)
        self._loading = [
            self._pool.schedule(_load, [self._reader_config]) for _ in range(self._count)
        ]

    def wait_until_loaded(self) -> None:
        """Wait for the OCR engine to load. Raises `UserError` if it cannot be set up."""
        for loading in self._loading:
            loading.result()

    def preprocess(
        self, pictures: Mapping[str, bytes], side: int, read: bool = True
    ) -> Iterator[dict[str, DecodedPicture | Rejected]]:
        """Decode and read pictures, yielding results while the rest are still being read.

        OCR is skipped unless `read` is true. A picture whose process crashes is tried once more.
        Raises `Outage` if the pool had to be restarted.
        """

        def start(key: str) -> Future[DecodedPicture]:
            reader_config = self._reader_config if read else ("none", "")
            return pool.schedule(
                _preprocess_one, [reader_config, pictures[key], side], timeout=SECONDS
            )

        pool = self._pool
        running: dict[Future[DecodedPicture], str] = {}
        crashed: set[str] = set()
        try:
            running |= {start(key): key for key in pictures}
            while running:
                results: dict[str, DecodedPicture | Rejected] = {}
                for task in wait(running, return_when=FIRST_COMPLETED).done:
                    key = running.pop(task)
                    if isinstance(task.exception(), ProcessExpired) and key not in crashed:
                        crashed.add(key)  # something else may have killed the process
                        running[start(key)] = key
                    else:
                        results[key] = _outcome(task)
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


def _outcome(task: Future[DecodedPicture]) -> DecodedPicture | Rejected:
    """Return a finished task's picture, or the rejection that describes its failure."""
    try:
        return task.result()
    except Rejected as rejection:
        return rejection
    except ProcessExpired:
        return Rejected("reader_crashed", "The picture crashed the decoder or the reader twice.")
    except TimeoutError:
        return Rejected("timeout", f"Reading the picture took over {SECONDS} s.", retryable=True)


def follow_parent() -> None:
    """Make this child process ignore Ctrl-C, and exit when its parent ends for any reason."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def _load(reader_config: tuple[str, str]) -> None:
    _reader(*reader_config)


def _preprocess_one(reader_config: tuple[str, str], data: bytes, side: int) -> DecodedPicture:
    """Decode and read one picture. This runs in a child process."""
    reader = _reader(*reader_config)
    try:
        return preprocess(data, reader, side)
    except (Rejected, Outage):
        raise
    except Exception as error:  # one odd picture must not stop its partition
        raise Rejected("ocr_failed", f"The reader failed on the picture: {error!r}") from None


@cache
def _reader(kind: str, address: str) -> Reader:
    """Load an OCR engine, once for each process."""
    if kind == "none":
        return NoReader()
    if kind != "google":
        from memesift_models.ocr.rapid import RapidReader
        from memesift_models.ocr.served import ServedNetworks

        return RapidReader(ServedNetworks.at(address) if kind == "served" else None)
    try:
        from memesift_models.ocr.google import GoogleReader
    except ImportError:
        raise UserError("The google reader needs memesift's `google` extra installed.") from None
    return GoogleReader(address)
