"""The pipeline, which takes a batch of events to their verdicts for the stream, the API and `scan`.

fetch ► seen before? ► decode ► OCR ► judges ► group ► rules ► decide ► commit
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from memesift_core.errors import Rejected
from memesift_models.media.budget import TooHeavy
from memesift_models.ocr.preprocess import DecodedPicture
from memesift_models.serving.analysis import Analyzer
from memesift_workers import metrics
from memesift_workers.domain.analyses import Analysis, NewAnalysis
from memesift_workers.domain.events import Event
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.ingest.analyze import analyze, judgement_of
from memesift_workers.ingest.commit import commit_batch
from memesift_workers.ingest.fetch import Fetched, SlowHosts, fetch
from memesift_workers.ingest.group import group_and_store
from memesift_workers.ingest.judges import Judges
from memesift_workers.ingest.lookup import look_up
from memesift_workers.ingest.park import Judged, update_parked, with_overtaken_posts
from memesift_workers.ingest.readers import Readers
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store.database import Database
from memesift_workers.store.posts import Origin

BATCH = 64


@dataclass
class _Findings:
    """What the steps have found out about a batch's pictures, each by its SHA-256."""

    analyses: dict[str, Analysis | Rejected] = field(default_factory=dict)
    jpegs: dict[str, bytes] = field(default_factory=dict)
    """The previews that the store lacks."""
    heavy: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Pipeline:
    readers: Readers
    analyzer: Analyzer
    database: Database
    rulebook: Rulebook
    parks: bool = True
    """Whether a picture that is too heavy for the readers is parked, or raises `TooHeavy`."""
    on_progress: Callable[[], None] = lambda: None
    """Called when a reader or the models have ended a piece of work, even by failing."""

    def run(
        self, events: Sequence[Event], origin: Origin, slow_hosts: SlowHosts | None = None
    ) -> list[Verdict]:
        """Judge a batch of events, commit it, and return the verdicts in order.

        An event whose picture is heavy is parked, and gets its verdict later. With `slow_hosts`,
        so is one whose picture is slow to come. Blocks. After an `Outage`, run the same batch
        again: nothing is applied twice.
        """
        # Fetch.
        hosts = self.rulebook.settings.image_url_hosts
        fetched, slow = fetch(self.database, events, origin, hosts, slow_hosts)
        # Seen before?, decode, OCR, judges and group.
        judged, found = self._judge(fetched)
        waiting = slow + [each for each in fetched if each.sha256 in found.heavy]
        # Rules, decide and commit.
        with metrics.STEP_SECONDS.labels("store").time(), self.database.begin() as connection:
            if origin == "stream":
                judged = with_overtaken_posts(connection, judged, waiting)
            ready, judgements = [event for event, _ in judged], [each for _, each in judged]
            batch = commit_batch(connection, self.rulebook, ready, judgements, found.jpegs, origin)
            update_parked(connection, ready, waiting)
        batch.count()
        return batch.verdicts

    def _judge(self, fetched: Sequence[Fetched]) -> tuple[list[Judged], _Findings]:
        """Return each event that is not heavy, with what the models make of it."""
        pictures = {each.sha256: each.picture for each in fetched if each.picture is not None}
        if not pictures:
            return [(each.event, judgement_of(each, {}, {})) for each in fetched], _Findings()
        judges = Judges(self.analyzer, self.analyzer.describe(), self.on_progress)
        found = self._analyze(pictures, judges)
        if found.heavy and not self.parks:
            raise TooHeavy
        light = [each for each in fetched if each.sha256 not in found.heavy]
        texts = [each.event.message.text or "" for each in light if each.picture is not None]
        risks = judges.word_risks(texts)
        return [(each.event, judgement_of(each, found.analyses, risks)) for each in light], found

    def _analyze(self, pictures: Mapping[str, bytes], judges: Judges) -> _Findings:
        """Find or make each picture's analysis and its preview."""
        reader, manifest, found = self.readers.name, judges.manifest, _Findings()
        # Seen before?
        stored, without_preview = look_up(self.database, pictures, reader, manifest)
        unseen = {sha: data for sha, data in pictures.items() if sha not in stored}
        results: dict[str, NewAnalysis | Rejected] = {}
        try:
            # Decode and OCR. The judges take what is ready while the readers go on.
            for decoded in self._preprocess(unseen, manifest.side, found):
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
        found.analyses |= stored | {s: e for s, e in results.items() if isinstance(e, Rejected)}
        found.jpegs |= {sha: analysis.preview for sha, analysis in new.items()}
        # A picture whose preview has expired is decoded again, for that alone.
        expired = {sha: pictures[sha] for sha in without_preview}
        for decoded in self._preprocess(expired, 1, found, read=False):
            found.jpegs |= {s: p.preview for s, p in decoded.items() if not isinstance(p, Rejected)}
        return found

    def _preprocess(
        self, pictures: Mapping[str, bytes], side: int, found: _Findings, read: bool = True
    ) -> Iterator[dict[str, DecodedPicture | Rejected]]:
        """Yield what the readers have finished, and note in `found` what is too heavy for them."""
        for outcomes in self.readers.preprocess(pictures, side, read):
            self.on_progress()
            found.heavy |= {sha for sha, each in outcomes.items() if isinstance(each, TooHeavy)}
            yield {sha: each for sha, each in outcomes.items() if not isinstance(each, TooHeavy)}
