"""Judge files through the pipeline, without Kafka."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import stamina

from memesift_core.errors import Outage, Rejected
from memesift_workers.domain.events import Event, KafkaRecord, parse
from memesift_workers.domain.messages import MAX_PICTURE_BYTES
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.ingest.files import is_address, read_value
from memesift_workers.ingest.pipeline import BATCH, Pipeline

OUTAGE_SECONDS = 70


def scan(pipeline: Pipeline, sources: Sequence[str]) -> Iterator[Verdict]:
    """Yield a verdict for each file or URL.

    A short outage, such as a spent quota, is waited out. A longer one raises `Outage`.
    """
    for start in range(0, len(sources), BATCH):
        events = [_event(source) for source in sources[start : start + BATCH]]
        yield from _run(pipeline, events)


def scan_message(pipeline: Pipeline, value: bytes) -> Verdict:
    """Judge a JSON message by itself, under an id that is made from its content."""
    event = parse(KafkaRecord("scan", 0, 0, time.time_ns() // 10**6, None, value))
    return _run(pipeline, [replace(event, id=f"judge:{event.digest}")])[0]


@stamina.retry(on=Outage, attempts=None, timeout=OUTAGE_SECONDS)
def _run(pipeline: Pipeline, events: Sequence[Event]) -> list[Verdict]:
    return pipeline.run(events, "scan")


def _event(source: str) -> Event:
    """Build the event for a file or URL, as if it had arrived from Kafka."""
    value, error = b"", None
    try:
        value = read_value(source, MAX_PICTURE_BYTES)
    except OSError as cause:
        error = Rejected("unreadable_file", f"Cannot read the file: {cause.strerror}.", True)
    record = KafkaRecord("scan", 0, 0, time.time_ns() // 10**6, os.fsencode(source), value)
    event = parse(record, may_be_json=is_address(source))
    return replace(event, error=error, pictures=(error,)) if error else event
