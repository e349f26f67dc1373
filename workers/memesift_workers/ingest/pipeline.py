"""The pipeline, which serves the stream and `scan` alike: a batch of events to their verdicts."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from memesift_core.errors import Rejected
from memesift_models.serving.analysis import Analyzer
from memesift_workers import metrics
from memesift_workers.domain.apply_event import Judgement, is_shut_out
from memesift_workers.domain.events import Echoed, Event
from memesift_workers.domain.policy.facts import Context
from memesift_workers.domain.verdicts import Finding, Verdict, rejected
from memesift_workers.ingest.analyze import analyse
from memesift_workers.ingest.commit import settle
from memesift_workers.ingest.fetch import SECONDS_IN_A_BATCH, SlowHosts, TooSlow, fetch_all
from memesift_workers.ingest.judges import Judges
from memesift_workers.ingest.readers import Readers
from memesift_workers.moderation.evaluator import Rulebook
from memesift_workers.store import parked, posts
from memesift_workers.store.analyses import Analysis
from memesift_workers.store.database import Database
from memesift_workers.store.posts import Origin

BATCH = 64

_Content = bytes | Rejected | None


@dataclass(frozen=True)
class Pipeline:
    readers: Readers
    analyzer: Analyzer
    database: Database
    rulebook: Rulebook

    def run(
        self, events: Sequence[Event], origin: Origin, slow_hosts: SlowHosts | None = None
    ) -> list[Verdict]:
        """Each event's verdict, once it is committed.

        With `slow_hosts`, an event whose picture is slow to come is parked instead, and has none.
        Blocks. After an `Outage`, run the same batch again: nothing is applied twice.
        """
        contents = self._contents(events, origin, slow_hosts)
        pairs = list(zip(events, contents, strict=True))
        slow = [event for event, content in pairs if slow_hosts and isinstance(content, TooSlow)]
        pairs = [pair for pair in pairs if not (slow_hosts and isinstance(pair[1], TooSlow))]
        events = [event for event, _ in pairs]
        judgements, jpegs = self._judge(events, [content for _, content in pairs])
        with metrics.STEP_SECONDS.labels("store").time(), self.database.begin() as connection:
            parked.park(connection, slow)
            settled = settle(connection, self.rulebook, events, judgements, jpegs, origin)
        metrics.count_revisions(settled.revised)
        for code in settled.dead:
            metrics.REJECTIONS.labels(code).inc()
        metrics.MESSAGES.inc(len(events))
        return settled.verdicts

    def _judge(
        self, events: Sequence[Event], contents: Sequence[_Content]
    ) -> tuple[list[Judgement | None], dict[str, bytes]]:
        """None for an event that brings no picture, such as a delete. Then previews to store."""
        shas = [hashlib.sha256(c).hexdigest() if isinstance(c, bytes) else None for c in contents]
        pictures = {s: c for s, c in zip(shas, contents, strict=True) if s and isinstance(c, bytes)}
        analyses: dict[str, Analysis | Rejected] = {}
        jpegs: dict[str, bytes] = {}
        if pictures:
            models = Judges(self.analyzer, self.analyzer.describe())
            analyses, jpegs = analyse(pictures, models, self.readers, self.database)
            texts = [e.message.text or "" for e, sha in zip(events, shas, strict=True) if sha]
            text_risks = models.word_risks(texts)

        judgements: list[Judgement | None] = []
        for event, content, sha in zip(events, contents, shas, strict=True):
            known = {name: getattr(event.message, name) for name in Echoed.model_fields}
            known["image_sha256"] = sha
            outcome = analyses[sha] if sha else content
            text_risk = text_risks[event.message.text or ""] if sha else {}
            if isinstance(outcome, Rejected):
                judgements.append(Judgement(rejected(outcome, **known)))
            elif isinstance(text_risk, Rejected):
                judgements.append(Judgement(rejected(text_risk, **known)))
            elif isinstance(outcome, Analysis):
                judgements.append(_judgement(outcome, text_risk, known))
            else:
                judgements.append(None)
        return judgements, jpegs

    def _contents(
        self, events: Sequence[Event], origin: Origin, slow_hosts: SlowHosts | None
    ) -> list[_Content]:
        """What was erased is not even looked at."""
        keys = [posts.key_of(event.id, origin) for event in events]
        with self.database.begin() as connection:
            markers = posts.markers(connection, keys)
        wanted = [not is_shut_out(e, markers.get(key)) for e, key in zip(events, keys, strict=True)]
        contents: list[_Content] = [
            (event.error or event.picture) if own else None
            for event, own in zip(events, wanted, strict=True)
        ]
        urls = {
            index: event.message.image_url
            for index, event in enumerate(events)
            if wanted[index] and contents[index] is None and event.message.image_url
            if event.message.event != "delete"
        }
        bodies = self._fetch(set(urls.values()), slow_hosts)
        for index, url in urls.items():
            contents[index] = bodies.get(url, TooSlow())
        return contents

    def _fetch(self, urls: set[str], slow_hosts: SlowHosts | None) -> dict[str, bytes | Rejected]:
        if not (tried := [url for url in urls if not (slow_hosts and url in slow_hosts)]):
            return {}
        hosts = self.rulebook.settings.image_url_hosts
        seconds = SECONDS_IN_A_BATCH if slow_hosts else None
        with metrics.STEP_SECONDS.labels("fetch").time():
            bodies = dict(zip(tried, fetch_all(tried, hosts, seconds), strict=True))
        for url, body in bodies.items():
            if slow_hosts and isinstance(body, TooSlow):
                slow_hosts.add(url)
        return bodies


def _judgement(analysis: Analysis, text_risk: dict[str, float], known: dict[str, Any]) -> Judgement:
    own = vars(analysis)
    context = Context(
        meme_risk=analysis.risk,
        text_risk=text_risk,
        **{name: own[name] for name in ("margin", "margin_risk", "unread", "partial")},
    )
    shown = ("caption", "unread_lines", "labels", "copy_group", "family", "model_version")
    known = known | {name: own[name] for name in shown}
    # It stays in review unless the rules, which come next, allow it.
    finding = Finding(status="ok", action="review", risk=context.risk, **known)
    return Judgement(finding, analysis.id, context)
