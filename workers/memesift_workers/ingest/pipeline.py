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
from memesift_workers.domain.judgement import WordScores
from memesift_workers.domain.posts import Post
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.ingest.analyze import analyze
from memesift_workers.ingest.by_post_id import expand
from memesift_workers.ingest.commit import Stale, commit_batch
from memesift_workers.ingest.fetch import Fetched, SlowHosts, fetch
from memesift_workers.ingest.group import group_and_store
from memesift_workers.ingest.judged import Judged, judge_posts, needs_models
from memesift_workers.ingest.judges import Judges
from memesift_workers.ingest.lookup import look_up, stored_posts
from memesift_workers.ingest.park import awaiting_pictures, update_parked, with_overtaken_posts
from memesift_workers.ingest.readers import Readers
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store import outbox, released
from memesift_workers.store.database import Database
from memesift_workers.store.posts import Origin

BATCH = 64

_WEIGHT_OF_A_POST_ID = 8


@dataclass
class _Findings:
    """What the steps have found out about a batch's texts, and about its pictures by SHA-256."""

    judges: Judges | None
    """None if the batch needs no model."""
    scores: dict[str, WordScores | Rejected] = field(default_factory=dict)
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

        An event with a heavy picture is parked, and gets its verdict later. With `slow_hosts`, so
        is one whose picture is slow to come. Blocks. After an `Outage`, run the same batch again:
        nothing is applied twice.
        """
        return [each for part in _in_parts(events) for each in self._run(part, origin, slow_hosts)]

    def _run(
        self, events: Sequence[Event], origin: Origin, slow_hosts: SlowHosts | None
    ) -> list[Verdict]:
        # Fetch.
        stored = stored_posts(self.database, events, origin)
        fetched, slow = fetch(events, stored, self.rulebook.settings.image_url_hosts, slow_hosts)
        # Seen before?, decode, OCR, judges and group.
        found = _Findings(self.judges() if any(map(needs_models, fetched)) else None)
        if found.judges and (files := {k: v for each in fetched for k, v in each.files.items()}):
            self._analyze(files, found.judges, found)
        if found.heavy and not self.parks:
            raise TooHeavy
        light = [each for each in fetched if found.heavy.isdisjoint(each.hashes)]
        waiting = slow + [each for each in fetched if not found.heavy.isdisjoint(each.hashes)]
        # Rules, decide and commit.
        return self._finish(light, waiting, stored, found, origin)

    def judges(self) -> Judges:
        """Return the models, with the bundle that is served now. Raises `Outage`."""
        return Judges(self.analyzer, self.analyzer.describe(), self.on_progress)

    def _finish(
        self,
        light: Sequence[Fetched],
        waiting: Sequence[Fetched],
        stored: Mapping[str, Post],
        found: _Findings,
        origin: Origin,
    ) -> list[Verdict]:
        """Judge whole posts and commit them. Where an edit builds on another, do it in halves."""
        events = [each.event for each in light]
        awaiting = awaiting_pictures(self.database, events, waiting) if origin == "stream" else ()
        judged = judge_posts(light, stored, found.analyses, found.judges, found.scores, awaiting)
        try:
            return self._commit(judged, waiting, found, origin)
        except Stale:
            verdicts, middle = [], (len(light) + 1) // 2
            for half, parked in ((light[:middle], waiting), (light[middle:], ())):
                if half:
                    stored = stored_posts(self.database, [each.event for each in half], origin)
                    verdicts += self._finish(half, parked, stored, found, origin)
            return verdicts

    def _commit(
        self, judged: Sequence[Judged], waiting: Sequence[Fetched], found: _Findings, origin: Origin
    ) -> list[Verdict]:
        answers: list[Verdict] = []
        with metrics.STEP_SECONDS.labels("store").time(), self.database.begin() as connection:
            if origin == "stream":
                judged, answers = expand(connection, judged)
                judged = with_overtaken_posts(connection, judged, waiting)
                outbox.add(connection, list(map(outbox.verdict_entry, answers)))
            batch = commit_batch(connection, self.rulebook, judged, found.jpegs, origin)
            update_parked(connection, [each.event for each in judged], waiting, found.heavy)
            # A parked post may never be judged, so its light pictures are not kept for it.
            read = (found.analyses.get(sha or "") for each in waiting for sha in each.hashes)
            released.add(connection, {each.id for each in read if isinstance(each, Analysis)})
        batch.count()
        return batch.verdicts + answers

    def _analyze(self, pictures: Mapping[str, bytes], judges: Judges, found: _Findings) -> None:
        """Find or make each picture's analysis and its preview."""
        reader, manifest = self.readers.name, judges.manifest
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

    def _preprocess(
        self, pictures: Mapping[str, bytes], side: int, found: _Findings, read: bool = True
    ) -> Iterator[dict[str, DecodedPicture | Rejected]]:
        """Yield what the readers have finished, and note in `found` what is too heavy for them."""
        for outcomes in self.readers.preprocess(pictures, side, read):
            self.on_progress()
            found.heavy |= {sha for sha, each in outcomes.items() if isinstance(each, TooHeavy)}
            yield {sha: each for sha, each in outcomes.items() if not isinstance(each, TooHeavy)}


def _in_parts(events: Sequence[Event]) -> Iterator[Sequence[Event]]:
    """Cut a batch into parts of at most `BATCH` pictures, and few messages that lock many posts."""
    start = weight = 0
    for nth, event in enumerate(events):
        own = _WEIGHT_OF_A_POST_ID if event.names_post_id else max(1, len(event.pictures or ()))
        if weight + own > BATCH:
            yield events[start:nth]
            start, weight = nth, 0
        weight += own
    yield events[start:]
