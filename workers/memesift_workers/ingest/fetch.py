"""The first step: get each event's picture, from the message itself or from its `image_url`."""

import hashlib
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from memesift_core.errors import Rejected
from memesift_workers import metrics
from memesift_workers.domain.apply_event import is_barred
from memesift_workers.domain.events import Event
from memesift_workers.ingest.download import TooSlow, download_all
from memesift_workers.store import posts
from memesift_workers.store.database import Database
from memesift_workers.store.posts import Origin

_SECONDS_IN_A_BATCH = 1.0
_SLOW_SECONDS = 30


@dataclass(frozen=True)
class Fetched:
    """An event with its picture, or with the reason why it has none. A delete has neither."""

    event: Event
    picture: bytes | None = None
    error: Rejected | None = None

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.picture or b"").hexdigest()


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
    database: Database,
    events: Sequence[Event],
    origin: Origin,
    listed_hosts: Collection[str],
    slow_hosts: SlowHosts | None,
) -> tuple[list[Fetched], list[Fetched]]:
    """Return the events with their pictures, and with `slow_hosts`, those that are too slow.

    The picture of a post that was erased is not even looked at.
    """
    keys = [posts.key_of(event.id, origin) for event in events]
    with database.begin() as connection:
        markers = posts.markers(connection, keys)
    barred = [is_barred(e, markers.get(key)) for e, key in zip(events, keys, strict=True)]
    urls = [None if out else _url(event) for event, out in zip(events, barred, strict=True)]
    bodies = _download(set(filter(None, urls)), listed_hosts, slow_hosts)
    fetched, slow = [], []
    for event, out, url in zip(events, barred, urls, strict=True):
        content = (
            bodies.get(url, TooSlow()) if url else None if out else event.error or event.picture
        )
        if slow_hosts and isinstance(content, TooSlow):
            slow.append(Fetched(event))
        elif isinstance(content, Rejected):
            fetched.append(Fetched(event, error=content))
        else:
            fetched.append(Fetched(event, content))
    return fetched, slow


def _url(event: Event) -> str | None:
    """Return the address to download an event's picture from, if it needs one."""
    needed = event.error is None and event.picture is None and event.message.event != "delete"
    return event.message.image_url if needed else None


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
