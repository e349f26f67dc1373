"""Judge files through the pipeline, without Kafka."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from memesift_models.errors import Rejected
from memesift_workers.events import MAX_PICTURE_BYTES, Event, Record, parse
from memesift_workers.files import is_address, read_value
from memesift_workers.pipeline import BATCH, Pipeline
from memesift_workers.verdict import Verdict


def scan(pipeline: Pipeline, sources: Sequence[str]) -> Iterator[Verdict]:
    for start in range(0, len(sources), BATCH):
        yield from pipeline.run([_event(each) for each in sources[start : start + BATCH]], "scan")


def _event(source: str) -> Event:
    value, error = b"", None
    try:
        value = read_value(source, MAX_PICTURE_BYTES)
    except OSError as cause:
        error = Rejected("unreadable_file", f"Cannot read the file: {cause.strerror}.", True)
    record = Record("scan", 0, 0, time.time_ns() // 10**6, os.fsencode(source), value)
    event = parse(record, may_be_json=is_address(source))
    return replace(event, error=error or event.error)
