"""The first step: get each event's pictures, from the message itself or from their addresses."""

import hashlib
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from memesift_core.errors import Rejected
from memesift_workers import metrics
from memesift_workers.domain.apply_event import is_barred
from memesift_workers.domain.events import Event
from memesift_workers.domain.given_pictures import GivenPicture
from memesift_workers.domain.posts import Post
from memesift_workers.ingest.download import TooSlow, download_all

_SECONDS_IN_A_BATCH = 1.0
_SLOW_SECONDS = 30


@dataclass(frozen=True)
class Fetched:
    """An event with each of its pictures' bytes, or with the reason why they cannot be had."""

    event: Event
    pictures: tuple[bytes | Rejected, ...] | None = None
    is_barred: bool = False
    """True if the post was erased, so that its content is not even looked at."""

    @cached_property
    def hashes(self) -> list[str | None]:
        """Return each picture's SHA-256, or None if it could not be had."""
        return [
            hashlib.sha256(each).hexdigest() if isinstance(each, bytes) else None
            for each in self.pictures or ()
        ]

    @property
    def files(self) -> dict[str, bytes]:
        pairs = zip(self.hashes, self.pictures or (), strict=True)
        return {sha: data for sha, data in pairs if sha and isinstance(data, bytes)}


class SlowHosts:
    """The hosts that have lately outlasted a batch. The stream does not wait for them again."""

    def __init__(self) -> None:
        self._until: dict[str, float] = {}

    def add(self, url: str) -> None:
        now = time.monotonic()
        self._until = {host: until for host, until in self._until.items() if until > now}
        self._until.setdefault(_host(url), now + _SLOW_SECONDS)

    def __contains__(self, url: str) -> bool:
        return self._until.get(_host(url), 0) > time.monotonic()


def fetch(
    events: Sequence[Event],
    stored: Mapping[str, Post],
    listed_hosts: Collection[str],
    slow_hosts: SlowHosts | None,
) -> tuple[list[Fetched], list[Fetched]]:
    """Return the events with their pictures, and with `slow_hosts`, those that are too slow."""
    barred = [is_barred(event, stored.get(event.id)) for event in events]
    wanted = (
        each
        for event, out in zip(events, barred, strict=True)
        if not out
        for each in event.pictures or ()
    )
    bodies = _download({each for each in wanted if isinstance(each, str)}, listed_hosts, slow_hosts)

    def content(given: GivenPicture) -> bytes | Rejected:
        return bodies.get(given, TooSlow()) if isinstance(given, str) else given

    fetched, slow = [], []
    for event, out in zip(events, barred, strict=True):
        pictures = None if out or event.pictures is None else tuple(map(content, event.pictures))
        if slow_hosts and any(isinstance(each, TooSlow) for each in pictures or ()):
            slow.append(Fetched(event, pictures))
        else:
            fetched.append(Fetched(event, pictures, out))
    return fetched, slow


def _download(
    urls: set[str], listed_hosts: Collection[str], slow_hosts: SlowHosts | None
) -> dict[str, bytes | Rejected]:
    if not (tried := [url for url in urls if not (slow_hosts and url in slow_hosts)]):
        return {}
    seconds = _SECONDS_IN_A_BATCH if slow_hosts else None
    with metrics.STEP_SECONDS.labels("fetch").time():
        bodies = dict(zip(tried, download_all(tried, listed_hosts, seconds), strict=True))
    for url, body in bodies.items():
        if slow_hosts and isinstance(body, TooSlow):
            slow_hosts.add(url)
    return bodies


def _host(url: str) -> str:
    return url.partition("//")[2].partition("/")[0].lower()
