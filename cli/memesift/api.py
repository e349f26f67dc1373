"""Judge and send memes from Python, with the same settings variables and file as the command."""

import base64
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any, Self

from kafka import KafkaProducer, TopicPartition

from memesift_core.errors import Outage, UserError
from memesift_core.settings import Settings, load_settings
from memesift_local import status
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.stream.brokers import Brokers

__all__ = ["Client", "Outage", "UserError", "Verdict", "judge"]

_PATHS_AT_ONCE = 2_000


def judge(*paths: str | os.PathLike[str]) -> list[Verdict]:
    """Judge files, folders or URLs as `memesift scan` does. Raises `UserError`.

    It starts a separate process, which takes seconds, so pass many paths in one call.
    """
    verdicts = []
    for start in range(0, len(paths), _PATHS_AT_ONCE):
        some = [os.fspath(path) for path in paths[start : start + _PATHS_AT_ONCE]]
        command = [sys.executable, "-P", "-m", "memesift", "scan", "--json", "--", *some]
        done = subprocess.run(command, capture_output=True, check=False)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise UserError(cause.removeprefix("memesift: "))
        verdicts += [Verdict.model_validate_json(line) for line in done.stdout.splitlines()]
    return verdicts


class Client:
    """Sends memes and reads verdicts through Kafka. Methods block, and may raise `Outage`."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._brokers = Brokers(settings or status.joined(load_settings()).settings)
        self._brokers.create_topics()
        with self._brokers.as_outage():
            self._consumer = self._brokers.consumer(auto_offset_reset="earliest")
            topic = self._brokers.verdicts
            numbers = self._consumer.partitions_for_topic(topic)
            self._consumer.assign(partitions := [TopicPartition(topic, n) for n in numbers])
            for partition, offset in self._consumer.end_offsets(partitions).items():
                self._consumer.seek(partition, offset)
            self._producer: KafkaProducer = self._brokers.producer()

    def send(self, id: str, picture: bytes | None = None, **fields: Any) -> None:
        """Send one message. `fields` are its other fields, such as `text` or `event`."""
        encoded = {"image_base64": base64.b64encode(picture).decode()} if picture else {}
        value = json.dumps({"id": id, **fields, **encoded}, default=str).encode()
        with self._brokers.as_outage():
            self._producer.send(self._brokers.incoming, value, id.encode()).get()

    def verdicts(self, idle_seconds: float | None = None) -> Iterator[Verdict]:
        """Yield the verdicts published since this client was created.

        It stops once none has come for `idle_seconds`, or never if that is None. It saves no
        offsets between runs, so a service that must miss no verdict needs a consumer group.
        """
        last = time.monotonic()
        while idle_seconds is None or time.monotonic() - last < idle_seconds:
            with self._brokers.as_outage():
                batches = self._consumer.poll(200, max_records=1)
            for [record] in batches.values():
                yield Verdict.model_validate_json(record.value)
                last = time.monotonic()

    def close(self) -> None:
        with closing(self._consumer):
            self._producer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
