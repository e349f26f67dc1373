"""The pipeline, which takes a batch of events to their verdicts for the stream, the API and `scan`.

fetch ► seen before? ► decode ► OCR ► judges ► group ► rules ► decide ► commit
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from memesift_core.errors import Rejected
from memesift_models.serving.analysis import Analyzer
from memesift_workers import metrics
from memesift_workers.domain.analyses import Analysis, NewAnalysis
from memesift_workers.domain.apply_event import Judgement
from memesift_workers.domain.events import Event
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.ingest.analyze import analyze, judgement_of
from memesift_workers.ingest.commit import commit_batch
from memesift_workers.ingest.fetch import Fetched, SlowHosts, fetch
from memesift_workers.ingest.group import group_and_store
from memesift_workers.ingest.judges import Judges
from memesift_workers.ingest.lookup import look_up, redraw_previews
from memesift_workers.ingest.readers import Readers
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store import parked
from memesift_workers.store.database import Database
from memesift_workers.store.posts import Origin

BATCH = 64


@dataclass(frozen=True)
class Pipeline:
    readers: Readers
    analyzer: Analyzer
    database: Database
    rulebook: Rulebook

    def run(
        self, events: Sequence[Event], origin: Origin, slow_hosts: SlowHosts | None = None
    ) -> list[Verdict]:
        """Judge a batch of events, commit it, and return each event's verdict.

        With `slow_hosts`, an event whose picture is slow to come is parked instead, and gets no
        verdict yet. Blocks. After an `Outage`, run the same batch again: nothing is applied twice.
        """
        # Fetch.
        hosts = self.rulebook.settings.image_url_hosts
        fetched, slow = fetch(self.database, events, origin, hosts, slow_hosts)
        # Seen before?, decode, OCR, judges and group.
        judgements, jpegs = self._judge(fetched)
        # Rules, decide and commit.
        events = [each.event for each in fetched]
        with metrics.STEP_SECONDS.labels("store").time(), self.database.begin() as connection:
            parked.park(connection, slow)
            batch = commit_batch(connection, self.rulebook, events, judgements, jpegs, origin)
        batch.count()
        return batch.verdicts

    def _judge(self, fetched: Sequence[Fetched]) -> tuple[list[Judgement | None], dict[str, bytes]]:
        """Return what the models make of each event, and the previews that the store lacks."""
        pictures = {each.sha256: each.picture for each in fetched if each.picture is not None}
        if not pictures:
            return [judgement_of(each, {}, {}) for each in fetched], {}
        judges = Judges(self.analyzer, self.analyzer.describe())
        analyses, jpegs = self._analyze(pictures, judges)
        texts = [each.event.message.text or "" for each in fetched if each.picture is not None]
        text_risks = judges.word_risks(texts)
        return [judgement_of(each, analyses, text_risks) for each in fetched], jpegs

    def _analyze(
        self, pictures: Mapping[str, bytes], judges: Judges
    ) -> tuple[dict[str, Analysis | Rejected], dict[str, bytes]]:
        """Return each picture's analysis, and the previews that the store lacks, by SHA-256."""
        reader, manifest = self.readers.name, judges.manifest
        # Seen before?
        stored, without_preview = look_up(self.database, pictures, reader, manifest)
        unseen = {sha: data for sha, data in pictures.items() if sha not in stored}
        results: dict[str, NewAnalysis | Rejected] = {}
        try:
            # Decode and OCR. The judges take what is ready while the readers go on.
            for decoded in self.readers.preprocess(unseen, manifest.side):
                results |= analyze(decoded, judges)
        finally:
            # Group. What was paid for is kept, even if an outage stops the rest.
            new = {sha: r for sha in unseen if isinstance(r := results.get(sha), NewAnalysis)}
            if new:
                with (
                    metrics.STEP_SECONDS.labels("group").time(),
                    self.database.begin() as connection,
                ):
                    stored |= group_and_store(connection, new, reader, manifest)
                metrics.PICTURES.labels("no").inc(len(new))
        metrics.PICTURES.labels("yes").inc(len(pictures) - len(unseen))
        jpegs = {sha: analysis.preview for sha, analysis in new.items()}
        jpegs |= redraw_previews(self.readers, {sha: pictures[sha] for sha in without_preview})
        rejected = {sha: error for sha, error in results.items() if isinstance(error, Rejected)}
        return {**stored, **rejected}, jpegs
