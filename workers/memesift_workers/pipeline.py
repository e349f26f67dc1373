"""The pipeline, which serves the stream and `scan` alike: a batch of events to their verdicts."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from memesift_models.analysis import Analyzer
from memesift_models.errors import Rejected
from memesift_workers import metrics
from memesift_workers.analyse import Models, analyse
from memesift_workers.events import Echoed, Event
from memesift_workers.fetch import fetch_all
from memesift_workers.policy.facts import Context
from memesift_workers.readers import Readers
from memesift_workers.revise import Judgement
from memesift_workers.store.analyses import Analysis
from memesift_workers.store.database import Database
from memesift_workers.store.items import Origin
from memesift_workers.store.judging import Rulebook
from memesift_workers.store.settle import settle
from memesift_workers.verdict import Finding, Verdict, rejected

BATCH = 64


@dataclass(frozen=True)
class Pipeline:
    readers: Readers
    analyzer: Analyzer
    database: Database
    rulebook: Rulebook

    def run(self, events: Sequence[Event], origin: Origin) -> list[Verdict]:
        """Each event's verdict, once it is committed.

        Blocks. After an `Outage`, run the same batch again: nothing is applied twice.
        """
        judgements, jpegs = self._judge(events)
        with metrics.STEP_SECONDS.labels("store").time(), self.database.begin() as connection:
            settled = settle(connection, self.rulebook, events, judgements, jpegs, origin)
        metrics.count_revisions(settled.revised)
        for code in settled.dead:
            metrics.REJECTIONS.labels(code).inc()
        metrics.MESSAGES.inc(len(events))
        return settled.verdicts

    def _judge(self, events: Sequence[Event]) -> tuple[list[Judgement | None], dict[str, bytes]]:
        """None for an event that brings no picture, such as a delete. Then previews to store."""
        contents = self._contents(events)
        shas = [hashlib.sha256(c).hexdigest() if isinstance(c, bytes) else None for c in contents]
        pictures = {s: c for s, c in zip(shas, contents, strict=True) if s and isinstance(c, bytes)}
        analyses: dict[str, Analysis | Rejected] = {}
        jpegs: dict[str, bytes] = {}
        if pictures:
            models = Models(self.analyzer, self.analyzer.describe())
            analyses, jpegs = analyse(pictures, models, self.readers, self.database)
            texts = [e.message.text or "" for e, sha in zip(events, shas, strict=True) if sha]
            text_risks = models.word_risks(texts)

        judgements: list[Judgement | None] = []
        for event, content, sha in zip(events, contents, shas, strict=True):
            known = {name: getattr(event.message, name) for name in Echoed.model_fields}
            known["image_sha256"] = sha
            outcome = analyses[sha] if sha else content
            if isinstance(outcome, Analysis):
                judgements.append(_judgement(outcome, text_risks[event.message.text or ""], known))
            elif isinstance(outcome, Rejected):
                judgements.append(Judgement(rejected(outcome, **known)))
            else:
                judgements.append(None)
        return judgements, jpegs

    def _contents(self, events: Sequence[Event]) -> list[bytes | Rejected | None]:
        contents = [event.error or event.picture for event in events]
        urls = {
            index: event.message.image_url
            for index, event in enumerate(events)
            if contents[index] is None and event.message.image_url
            if event.message.event != "delete"
        }
        if distinct := list(set(urls.values())):
            with metrics.STEP_SECONDS.labels("fetch").time():
                hosts = self.rulebook.settings.image_url_hosts
                bodies = dict(zip(distinct, fetch_all(distinct, hosts), strict=True))
            for index, url in urls.items():
                contents[index] = bodies[url]
        return contents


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
