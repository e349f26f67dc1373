"""The pipeline, which serves the stream and `scan` alike: a batch of events to their verdicts."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from memesift_models.analysis import Analyzer, Subject, name_scores
from memesift_models.errors import Rejected
from memesift_models.manifest import Manifest
from memesift_workers import metrics
from memesift_workers.analyse import analyse, score
from memesift_workers.events import MAX_TEXT, Echoed, Event
from memesift_workers.fetch import fetch_all
from memesift_workers.policy import Facts, Policy
from memesift_workers.readers import Readers
from memesift_workers.revise import Judgement
from memesift_workers.store import items
from memesift_workers.store.analyses import Analysis
from memesift_workers.store.database import Database
from memesift_workers.store.items import Origin
from memesift_workers.verdict import Finding, Verdict, rejected

BATCH = 64


@dataclass(frozen=True)
class Pipeline:
    readers: Readers
    analyzer: Analyzer
    database: Database
    policy: Policy
    image_url_hosts: Collection[str]

    def run(self, events: Sequence[Event], origin: Origin) -> list[Verdict]:
        """Each event's verdict, once it is committed.

        Blocks. After an `Outage`, run the same batch again: nothing is applied twice.
        """
        judgements = self._judge(events)
        with metrics.STEP_SECONDS.labels("store").time(), self.database.begin() as connection:
            settled = items.settle(connection, events, judgements, origin)
        for finding in settled.revised:
            metrics.VERDICTS.labels(finding.status, finding.action).inc()
        for code in settled.dead:
            metrics.REJECTIONS.labels(code).inc()
        metrics.MESSAGES.inc(len(events))
        return settled.verdicts

    def _judge(self, events: Sequence[Event]) -> list[Judgement | None]:
        """None for an event that brings no picture, such as a delete."""
        contents = self._contents(events)
        shas = [hashlib.sha256(c).hexdigest() if isinstance(c, bytes) else None for c in contents]
        pictures = {s: c for s, c in zip(shas, contents, strict=True) if s and isinstance(c, bytes)}
        analyses: dict[str, Analysis | Rejected] = {}
        text_risks: dict[str, dict[str, float]] = {}
        if pictures:
            manifest = self.analyzer.describe()
            analyses = analyse(pictures, manifest, self.readers, self.analyzer, self.database)
            texts = {e.message.text for e, sha in zip(events, shas, strict=True) if sha}
            text_risks = self._text_risks([text for text in texts if text], manifest)

        judgements: list[Judgement | None] = []
        with metrics.STEP_SECONDS.labels("policy").time():
            for event, content, sha in zip(events, contents, shas, strict=True):
                known = {name: getattr(event.message, name) for name in Echoed.model_fields}
                known |= {"image_sha256": sha, "policy_version": self.policy.version}
                outcome = analyses[sha] if sha else content
                if isinstance(outcome, Analysis):
                    text = event.message.text or ""
                    finding = self._decide(outcome, text, text_risks.get(text, {}), known)
                    judgements.append(Judgement(finding, outcome.id))
                elif isinstance(outcome, Rejected):
                    judgements.append(Judgement(rejected(outcome, **known)))
                else:
                    judgements.append(None)
        return judgements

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
                bodies = dict(zip(distinct, fetch_all(distinct, self.image_url_hosts), strict=True))
            for index, url in urls.items():
                contents[index] = bodies[url]
        return contents

    def _text_risks(self, texts: list[str], manifest: Manifest) -> dict[str, dict[str, float]]:
        """A post's own words are scored by the heads that need no picture."""
        names = [head.name for head in manifest.heads if head.is_risk and head.reads == "words"]
        risks = {}
        for some in _portions(texts):
            result = score([Subject([], text) for text in some], manifest, self.analyzer)
            for text, row in zip(some, result.scores, strict=True):
                _, risk = name_scores(manifest.heads, row)
                risks[text] = {name: risk[name] for name in names}
        return risks

    def _decide(
        self, analysis: Analysis, text: str, text_risk: dict[str, float], known: dict
    ) -> Finding:
        action, reasons = self.policy.decide(
            Facts(
                analysis.caption, analysis.risk, text, text_risk, analysis.unread, analysis.partial
            )
        )
        return Finding(
            status="ok",
            caption=analysis.caption,
            unread_lines=analysis.unread_lines,
            labels=analysis.labels,
            risk={name: max(own, text_risk.get(name, 0)) for name, own in analysis.risk.items()},
            action=action,
            reasons=reasons,
            copy_group=analysis.copy_group,
            family=analysis.family,
            model_version=analysis.model_version,
            **known,
        )


def _portions(texts: list[str]) -> Iterator[list[str]]:
    """A batch of the longest texts, sent at once, would time out every time that it was tried."""
    portion: list[str] = []
    for text in texts:
        if portion and sum(map(len, portion)) + len(text) > MAX_TEXT:
            yield portion
            portion = []
        portion.append(text)
    if portion:
        yield portion
