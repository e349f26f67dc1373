"""A site that needs Postgres alone: the real pipeline and use cases, without OCR or models."""

import hashlib
import itertools
import json
import time

import numpy as np

from memesift_core.errors import Rejected
from memesift_core.settings import Settings
from memesift_models.bundles.bundle import DEFAULT_BUNDLE, Bundle
from memesift_models.bundles.manifest import TEMPLATE_WIDTH
from memesift_models.ocr.preprocess import DecodedPicture
from memesift_models.ocr.reader import Reading
from memesift_models.serving.analysis import Analyses
from memesift_workers.domain.events import KafkaRecord, parse
from memesift_workers.domain.policy.files import parse_policy
from memesift_workers.ingest.fetch import SlowHosts
from memesift_workers.ingest.pipeline import Pipeline
from memesift_workers.moderation.banks import add_to_bank
from memesift_workers.moderation.decide import Request, Seen, decide
from memesift_workers.moderation.list_search import finish_searches
from memesift_workers.moderation.policies import apply_policy
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.moderation.split import split
from memesift_workers.service.inbox_jobs import judge_next
from memesift_workers.service.watchdog import Watchdog
from memesift_workers.store import decisions, outbox, posts, reports
from memesift_workers.store.database import sql
from memesift_workers.store.queries import browse
from memesift_workers.store.users import User
from tests.pictures import b64

MANIFEST = Bundle.open(DEFAULT_BUNDLE).manifest
FLAG = "MEMESIFT TEST FLAG"


def picture(caption="a plain joke about the weather", template=0, file=0, qr=()):
    """Stands for a picture. Files of one template and caption are copies, with different hashes."""
    return "|".join(["picture", str(template), str(file), caption, *qr]).encode()


def hash_of(data):
    return hashlib.sha256(data).digest()


class Described:
    """A reader and an analyzer for `picture`. A risk is high where the words hold its name."""

    name = "described"

    def preprocess(self, pictures, side, read=True, **_):
        if pictures:
            yield {key: self._decode(data) for key, data in pictures.items()}

    def _decode(self, data):
        if not data.startswith(b"picture|"):
            return Rejected("not_a_picture", "It is not a picture.")
        _, template, file, caption, *qr = data.decode().split("|")
        frames, reading = [(int(template), int(file))], Reading(tuple(caption.splitlines()))
        return DecodedPicture(
            caption, frames, reading, (500, 500), [hash_of(data)], data, False, False, 0, 0, qr
        )

    def describe(self):
        return MANIFEST

    def analyze(self, subjects):
        templates, files = np.array([(each.frames or [(0, 0)])[0] for each in subjects]).T
        axes = np.eye(TEMPLATE_WIDTH)
        # Another file of the same meme is near, and the files 10 to 19 are nearer to each other.
        vectors = 0.98 * axes[templates] + 0.199 * axes[-1 - files // 10]
        scores = np.array([self._scores(each.words) for each in subjects])
        return Analyses(MANIFEST.version, vectors, vectors, axes[templates], scores, scores)

    def _scores(self, words):
        return [
            0.95 if head.is_risk and head.name in words else 0.01
            for head in MANIFEST.heads
            for _ in range(head.width)
        ]


class Site:
    """Each method commits, and then reevaluates what is pending unless `drains` is false."""

    def __init__(self, database, **settings):
        self.database, self.drains = database, True
        self.rulebook = Rulebook.open(Settings(**{"audit_rate": 0} | settings))
        self.pipeline = Pipeline(Described(), Described(), database, self.rulebook)
        self._offsets, self._start = itertools.count(), time.time_ns() // 10**6 - 3_600_000

    def record(self, id_, value):
        value = json.dumps(value).encode() if isinstance(value, dict) else value
        offset = next(self._offsets)
        return KafkaRecord("memes.incoming", 0, offset, self._start + offset, id_.encode(), value)

    def deliver(self, *records):
        verdicts = self.pipeline.run([parse(each) for each in records], "stream")
        return [each.model_dump(mode="json") for each in verdicts]

    def send(self, id_, value):
        return self.deliver(self.record(id_, value))[0]

    def post(self, id_, data=None, **fields):
        return self.send(id_, {"image_base64": b64(data or picture()), **fields})

    def report(self, id_, kind="report", reason=None):
        return self.send(id_, {"event": kind, "reason": reason})

    def call(self, use_case, *arguments, **options):
        with self.database.begin() as connection:
            result = use_case(connection, *arguments, **options)
        if self.drains:
            self.drain()
        return result

    def drain(self):
        finish_searches(self.database, self.rulebook)

    def judge_inbox(self):
        while judge_next(self.pipeline, SlowHosts(), Watchdog(60)):
            pass

    def allow(self, id_, scope="post", who="ann", **options):
        return self._decide(who, Request(id_, "allow", scope, **options))

    def remove(self, id_, scope="post", category="spam", who="ann", **options):
        return self._decide(who, Request(id_, "remove", scope, category, **options))

    def _decide(self, who, request):
        user = User(who, "admin" if who == "admin" else "moderator")
        return self.call(decide, self.rulebook, user, request)

    def token(self, id_):
        """What the post's page would give a moderator now."""
        with self.database.begin() as connection:
            post = browse.post(connection, key := posts.key_of(id_))
            return str(Seen.of(post, reports.shown_with(connection, key, 100)))

    def undo(self, decision):
        self.call(decisions.undo, "ann", decision)

    def split(self, id_):
        return self.call(split, "ann", id_)

    def bank(self, name, *pictures, **options):
        self.call(add_to_bank, "ann", name, dict.fromkeys(map(hash_of, pictures)), **options)

    def apply_policy(self, source):
        self.call(apply_policy, "ann", parse_policy(source, "the test's policy"))

    def sql(self, query, **values):
        with self.database.begin() as connection:
            result = sql(connection, query, **values)
            return [row._asdict() for row in result] if result.returns_rows else None

    def column(self, query, **values):
        return [next(iter(row.values())) for row in self.sql(query, **values)]

    def verdict(self, id_):
        [row] = self.sql("SELECT * FROM memes WHERE id = :id", id=id_)
        return row

    def actions(self, *ids):
        return [self.verdict(each)["action"] for each in ids]

    def codes(self, id_):
        return [reason["code"] for reason in self.verdict(id_)["reasons"]]

    def published(self):
        """Relay the outbox, and return what it held."""
        entries = []
        with self.database.begin() as connection:
            while outbox.drain(connection, entries.extend):
                pass
        return [(entry.topic, json.loads(entry.value)) for entry in entries]
