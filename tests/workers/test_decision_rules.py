"""Drive the product and `decision_model.py` with the same random steps, and compare them.

`DECISION_STEPS=10000 pytest tests/workers/test_decision_rules.py` gives a long run.
"""

import os
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from memesift_core.errors import UserError
from memesift_models.bundles.bundle import DEFAULT_BUNDLE, Bundle
from memesift_workers.moderation.banks import remove_from_bank
from memesift_workers.moderation.decide import Conflict
from memesift_workers.moderation.reach import reach_of
from memesift_workers.moderation.rescore import rescore
from memesift_workers.store import history
from tests.pictures import b64
from tests.site import hash_of, picture
from tests.workers.decision_model import BANKS, POLICIES, Model

STEPS_A_SEED = 100
SEEDS = range(int(os.environ.get("DECISION_STEPS", 500)) // STEPS_A_SEED)
BUNDLE = Bundle.open(DEFAULT_BUNDLE)
FILES = [(meme, number) for meme in ("calm", "hateful") for number in range(3)]
CONDITIONS = {
    "hate": "risk.hate > 0.6",
    "kids": 'channel == "kids" && caption.contains("weather")',
    "listed": '"watch" in banks',
    "weather": 'caption.contains("weather")',
}
COMPARED_CODES = {*CONDITIONS, "bank", "reported", "appealed", "edited"}
FAULTY = [b'{"id": oops', {"event": "report", "version": "x"}, {"image_base64": "!"}, {"meta": "x"}]


def data_of(file):
    meme, number = file
    caption = "a plain joke about the weather" if meme == "calm" else "a joke that is full of hate"
    return picture(caption, template=int(meme == "calm"), file=number)


class Run:
    def __init__(self, site, seed):
        self.site, self.model, self.chance = site, Model(), random.Random(seed)
        self.sent, self.tokens, self.history, self.heard = [], [], [], {}
        for name, (action, sealed) in BANKS.items():
            site.bank(name, action=action, sealed=sealed)
        self.apply_policy()

    def step(self):
        weights = {self.post: 8, self.decide: 8, self.report: 4, self.undo: 3, self.bank: 2}
        rare = (self.delete, self.split, self.apply_policy, self.rescore, self.redeliver)
        weights |= dict.fromkeys((*rare, self.send_faulty, self.use_old_token, self.race), 1)
        [step] = self.chance.choices(list(weights), weights.values())
        step = step if self.model.live() else self.post
        print(step.__name__, step())  # pytest shows these steps after a failure
        self.site.drain()
        self.model.settle()
        self.check()

    def send(self, id_, value):
        self.sent.append(self.site.record(id_, value))
        self.site.deliver(self.sent[-1])

    def post(self, id_=None):
        id_, choice = id_ or f"post {self.chance.randrange(7)}", self.chance.choice
        content = [choice(FILES), choice([None, None, "hello", "hate"]), choice(["kids", "lax"])]
        if old := self.model.posts.get(id_):  # an edit mostly changes one thing, or nothing
            kept = (old.file, old.text, old.channel)
            content = [choice([new, same, same]) for new, same in zip(content, kept, strict=True)]
        file, text, channel = content
        author = f"author {int(id_[-1]) % 2}"
        fields = {"text": text, "channel": channel, "author": author}
        forms = [{"image_base64": b64(data_of(file))}, {"images": [{"base64": b64(data_of(file))}]}]
        if old and not old.deleted and old.file == file:  # an edit may leave its picture out
            forms.append({"text": text or ""})
        self.send(id_, fields | choice(forms))
        self.model.post(id_, author, *content)
        return id_, content

    def delete(self, id_=None):
        post = self.model.posts[id_] if id_ else self.any_post()
        self.send(post.id, None)
        self.model.delete(post)
        return post.id

    def report(self, id_=None):
        post = self.model.posts[id_ or self.chance.choice(list(self.model.posts))]
        kind = self.chance.choice(["report", "report", "appeal"])
        self.send(post.id, {"event": kind, "reason": "words"})
        self.model.report(post, kind)
        return post.id, kind

    def decide(self):
        post, choice = self.any_post(), self.chance.choice
        action, scope = choice(["allow", "remove"]), choice(["post", "channel", "everywhere"])
        options = {"who": choice(["ann", "bob", "admin"]), "token": self.site.token(post.id)}
        make = getattr(self.site, action)
        may_override = (options["who"], scope) == ("admin", "post")
        if action == "allow" and self.model.holding(post) and not may_override:
            with pytest.raises(UserError, match="Only an admin"):
                make(post.id, scope, **options)
            return None
        reach = self.site.call(reach_of, self.site.rulebook, post.id, action, scope)
        before = self.states()
        number = make(post.id, scope, **options)
        assert make(post.id, scope, **options) == number
        self.tokens.append((post.id, options["token"]))
        self.model.decide(number, post, action, scope)
        self.model.settle()
        changed = [
            self.model.posts[id_].channel
            for id_, (now, waits) in self.states().items()
            if now != before[id_][0] or before[id_][1] > waits
        ]
        assert +reach.changes == Counter(changed), (post.id, action, scope)
        return post.id, action, scope, number

    def race(self):
        """A message arrives before a decision's posts have been reevaluated."""
        self.site.drains = False
        decided = self.decide()
        self.site.drains = True
        message = self.chance.choice([self.post, self.delete, self.report])
        return decided, message.__name__, message(self.any_post().id)

    def use_old_token(self):
        if self.tokens:
            id_, token = self.chance.choice(self.tokens)
            with pytest.raises(Conflict):
                self.site.remove(id_, who="cy", token=token)

    def undo(self):
        if standing := [each for each in self.model.decisions if not each.undone]:
            decision = self.chance.choice(standing[-4:])
            self.site.undo(decision.number)
            self.model.undo(decision)
            return decision.number
        return None

    def split(self):
        post, groups = self.any_post(), self.model.groups
        if list(groups.values()).count(groups[post.file]) > 1:
            self.site.split(post.id)
            self.model.split(post)
        return post.id

    def bank(self):
        listed = list(self.model.entries)
        name, file = self.chance.choice(
            listed if len(listed) > 2 else [(name, file) for name in BANKS for file in FILES]
        )
        if (name, file) in listed:
            self.site.call(remove_from_bank, "ann", name, [hash_of(data_of(file))])
        else:
            self.site.bank(name, data_of(file))
        self.model.change_bank(name, file)
        return name, file

    def apply_policy(self):
        rules = self.model.policy = self.chance.choice(POLICIES)
        written = (
            f"[rules.{k}]\nwhen = '{CONDITIONS[k]}'\naction = '{v}'\n" for k, v in rules.items()
        )
        self.site.apply_policy("".join(written))
        return rules

    def rescore(self):
        now = datetime.now(UTC)
        rescore(self.site.database, self.site.rulebook, BUNDLE, "ann", now - timedelta(1), now)
        self.model.rescore()

    def redeliver(self):
        self.changes_nothing(self.sent[self.chance.randrange(len(self.sent)) :][:20])

    def send_faulty(self):
        self.changes_nothing([self.site.record(self.any_post().id, self.chance.choice(FAULTY))])

    def changes_nothing(self, records):
        before = self.site.sql("SELECT * FROM memes ORDER BY id")
        self.site.deliver(*records)
        assert self.site.sql("SELECT * FROM memes ORDER BY id") == before

    def any_post(self):
        return self.chance.choice(self.model.live())

    def states(self):
        return {
            p.id: (self.model.verdict(p)[0], bool(self.model.card(p))) for p in self.model.live()
        }

    def check(self):
        site, model = self.site, self.model
        rows = {row["id"]: row for row in site.sql("SELECT *, is_sealed(items) FROM items")}
        self.heard |= {v["id"]: v for topic, v in site.published() if topic == "memes.verdicts"}
        cards = Counter(row["card"] for row in rows.values() if row["card"])
        for id_, post in model.posts.items():
            row, heard = rows[id_], self.heard[id_]
            assert (heard["revision"], heard["action"]) == (row["revision"], row["action"])
            assert (row["status"] == "deleted") == post.deleted
            if not post.deleted:
                self.check_post(post, row, cards)
        assert cards == {row["id"]: row["waiting"] for row in site.sql("SELECT * FROM cards")}
        strikes = Counter(post.author for post in model.posts.values() if post.struck)
        assert +Counter(site.call(history.strikes, ["author 0", "author 1"])) == strikes
        assert site.column("SELECT sum(posts) FROM tallies") == [len(model.posts)]
        events = site.sql(
            "SELECT id, at, event, revision, action FROM history ORDER BY at, revision"
        )
        assert all(each in events for each in self.history), "the history only grows"
        assert sum(e["event"] == "verdict" for e in events) == sum(
            r["revision"] for r in rows.values()
        )
        self.history = events[-30:]

    def check_post(self, post, row, cards):
        model = self.model
        action, codes = model.verdict(post)
        given = {reason["code"] for reason in row["reasons"]} & COMPARED_CODES
        if "edited" in codes or any(r["code"] == "appeal_refused" for r in row["reasons"]):
            given &= {"edited", "reported", "appealed"}  # the rest repeats the earlier ground
        assert (row["action"], given) == (action, codes), post
        card = model.card(post)
        assert cards[row["card"]] == sum(model.card(p) == card for p in model.live()) * bool(
            card
        ), post
        copies = [p for p in model.live() if model.groups[p.file] == model.groups[post.file]]
        if any("secret" in model.banks(each) for each in copies):
            assert row["is_sealed"], post


@pytest.mark.parametrize("seed", SEEDS)
def test_the_product_follows_the_model(site, seed):
    run = Run(site, seed)
    for _ in range(STEPS_A_SEED):
        run.step()
