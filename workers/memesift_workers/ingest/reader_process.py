"""What runs inside a reader process: load the OCR engine, and preprocess one picture at a time."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from typing import NamedTuple

from memesift_core.errors import Outage, Rejected, UserError
from memesift_models.media.budget import TooHeavy
from memesift_models.ocr.preprocess import DecodedPicture, preprocess
from memesift_models.ocr.reader import NoReader, Reader
from memesift_workers.ingest.spawn import follow_parent

# A native decoder cannot be interrupted, so its process ends on this signal instead.
OUT_OF_CPU_TIME = signal.SIGPROF
_GRACE_SECONDS = 1


class Engine(NamedTuple):
    """An OCR engine's kind, and its address if it is remote."""

    kind: str
    address: str = ""


class Limits(NamedTuple):
    """How much work a picture may take before it counts as heavy."""

    passes: int
    cpu_seconds: float
    """This is processor time, so a busy machine or a slow server makes no picture heavy."""


def start(engine: Engine, niceness: int) -> None:
    """Prepare a new process, so that no picture's time limit has to cover the loading."""
    os.nice(niceness)  # it holds for the threads that start afterwards
    follow_parent()
    with suppress(Exception):  # each task raises it again, to a caller who can report it
        load(engine)


def load(engine: Engine) -> None:
    _reader(engine)


def read_picture(
    engine: Engine, data: bytes, side: int, seconds: float, patience: float, limits: Limits | None
) -> DecodedPicture:
    """Decode and read a picture for up to `seconds`. Raises `Rejected`, `Outage` or `TooHeavy`."""
    reader = _reader(engine)
    clock = _patient_clock(patience) if engine.kind in ("rapidocr", "none") else None
    try:
        with _cpu_limit(limits.cpu_seconds) if limits else nullcontext():
            passes = limits.passes if limits else None
            return preprocess(data, reader, side, seconds=seconds, max_passes=passes, clock=clock)
    except (Rejected, Outage, TooHeavy):
        raise
    except Exception as error:  # one odd picture must not stop its partition
        raise Rejected("ocr_failed", f"The reader failed on the picture: {error!r}") from None


def _patient_clock(patience: float) -> Callable[[], float]:
    """Make a clock of processor time, which is at most `patience` times slower than real time."""
    cpu_start, start = time.process_time(), time.monotonic()
    return lambda: max(time.process_time() - cpu_start, (time.monotonic() - start) / patience)


@contextmanager
def _cpu_limit(seconds: float) -> Iterator[None]:
    """Raise `TooHeavy` once the block has used `seconds` of processor time."""
    expired = False

    def interrupt(*_: object) -> None:
        nonlocal expired
        expired = True
        raise TooHeavy

    signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_PROF, seconds + _GRACE_SECONDS)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if expired:  # a decoder may have swallowed the interruption, or called it damage
            raise TooHeavy


@cache
def _reader(engine: Engine) -> Reader:
    """Load an OCR engine, once for each process."""
    if engine.kind == "none":
        return NoReader()
    if engine.kind != "google":
        from memesift_models.ocr.rapid import RapidReader
        from memesift_models.ocr.served import ServedNetworks

        return RapidReader(ServedNetworks.at(engine.address) if engine.kind == "served" else None)
    try:
        from memesift_models.ocr.google import GoogleReader
    except ImportError:
        raise UserError("The google reader needs memesift's `google` extra installed.") from None
    return GoogleReader(engine.address)
