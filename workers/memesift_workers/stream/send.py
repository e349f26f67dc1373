"""Put files and addresses on the incoming topic."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing

from kafka.errors import MessageSizeTooLargeError

from memesift_workers.domain.given_pictures import too_many_bytes
from memesift_workers.domain.messages import MAX_PICTURE_BYTES
from memesift_workers.ingest.files import read_value
from memesift_workers.stream.brokers import Brokers

_IN_FLIGHT = 32


def send(brokers: Brokers, sources: Iterable[str]) -> Iterator[tuple[str, str | None]]:
    """Yield each source once Kafka has it, or with the reason why it was not sent."""
    brokers.create_topics()
    waiting: deque = deque()

    def confirm(leaving: int) -> Iterator[tuple[str, str | None]]:
        while len(waiting) > leaving:
            source, receipt = waiting.popleft()
            try:
                receipt.get()
                yield source, None
            except MessageSizeTooLargeError:
                yield source, "It is larger than the topic's max.message.bytes."

    with brokers.as_outage(), closing(brokers.producer()) as producer:
        for source in sources:
            try:
                value = read_value(source, MAX_PICTURE_BYTES)
            except OSError as error:
                yield source, f"{error.strerror}."
                continue
            if len(value) > MAX_PICTURE_BYTES:
                yield source, too_many_bytes().message
                continue
            waiting.append((source, producer.send(brokers.incoming, value, os.fsencode(source))))
            yield from confirm(_IN_FLIGHT)
        yield from confirm(0)
