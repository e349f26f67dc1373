"""A small model of the rules for decisions, which shares no code with the product."""

import itertools
from dataclasses import dataclass, field

# A bank's action, and whether it is sealed.
BANKS = {"watch": ("none", False), "check": ("review", False), "ban": ("remove", False)}
BANKS["secret"] = ("review", True)
# Each policy's rules, with their actions.
POLICIES = [
    {"hate": "review", "kids": "review", "listed": "review"},
    {"hate": "review", "kids": "remove", "listed": "remove"},
    {"hate": "review", "weather": "review"},
]


@dataclass
class Report:
    kind: str
    at: int
    answer: "Decision | None" = None


@dataclass
class Post:
    id: str
    author: str
    file: tuple = ()  # the meme, "calm" or "hateful", and which file of it
    text: str | None = None
    channel: str | None = None
    deleted: bool = True
    edition: int = 0
    rules: dict = field(default_factory=dict)
    reports: list = field(default_factory=list)
    held_by: list | None = None  # the decisions that removed an earlier edition; empty for a rule
    held_for_good: bool = False
    struck: bool = False


@dataclass(eq=False)
class Decision:
    number: int
    at: int
    post: Post
    edition: int
    file: tuple
    channel: str | None
    action: str
    scope: str
    rules: set
    banks: set
    overrides: bool
    undone: bool = False


class Model:
    def __init__(self):
        self.posts, self.decisions, self.groups = {}, [], {}
        self.entries, self.policy, self.clock = {}, POLICIES[0], itertools.count(1)

    # What happens.

    def post(self, id_, author, file, text, channel):
        post = self.posts.setdefault(id_, Post(id_, author))
        if post.deleted or (file, text, channel) != (post.file, post.text, post.channel):
            self._new_edition(post)
        post.file, post.text, post.channel, post.deleted = file, text, channel, False
        self.groups.setdefault(file, file[0])
        post.rules = self._fired(post)

    def delete(self, post):
        if not post.deleted:
            self._new_edition(post)
        post.deleted, post.reports = True, []

    def report(self, post, kind):
        if not post.deleted:
            post.reports.append(Report(kind, next(self.clock)))

    def decide(self, number, post, action, scope):
        banks, card = self.banks(post), self.card(post)
        shown = [p for p in self.live() if p is post or (card and self.card(p) == card)]
        about = (post, post.edition, post.file, post.channel, action, scope, set(post.rules))
        overrides = action == "allow" and bool(self.holding(post))
        decision = Decision(number, next(self.clock), *about, set(banks), overrides)
        self.decisions.append(decision)
        for each in shown:
            if each is post or self._reaches(decision, each):
                for report in self.open_reports(each):
                    report.answer = decision

    def undo(self, decision):
        decision.undone = True
        for report in (r for post in self.posts.values() for r in post.reports):
            if report.answer is decision:
                report.answer = None

    def split(self, post):
        self.groups[post.file] = next(self.clock)
        for each in self.live():
            for report in each.reports:
                if (by := report.answer) and by.action == "remove" and by.post is not each:
                    parted = post.file in (by.file, each.file) and by.file[0] == each.file[0]
                    if parted and self.groups[by.file] != self.groups[each.file]:
                        report.answer = None

    def change_bank(self, name, file):
        """Add the file's hash, or take it out. Only the rule on banks follows."""
        if self.entries.pop((name, file), None) is None:
            self.entries[name, file] = next(self.clock)
        for post in self.live():
            if name == "watch" and post.file == file:
                post.rules.pop("listed", None)
                post.rules |= {k: v for k, v in self._fired(post).items() if k == "listed"}

    def rescore(self):
        for post in self.live():
            before, rules = self.verdict(post), post.rules
            post.rules = self._fired(post)
            if self.verdict(post) == before:
                post.rules = rules

    def settle(self):
        """Close the reports that have got what they asked for, and note the strikes."""
        for post in self.live():
            governing, action = self._governing(post), self._action(post)[0]
            for report in self.open_reports(post):
                wanted = "remove" if report.kind == "report" else "allow"
                later = [r for r in self.open_reports(post) if r.kind == report.kind][-1]
                if governing and governing[0].at > later.at and governing[0].action == wanted:
                    report.answer = governing[0] if action == wanted or wanted == "remove" else None
            post.struck = action == "remove"
        for post in self.posts.values():
            post.struck = self._is_held(post) if post.deleted else post.struck

    # What follows from it.

    def live(self):
        return [post for post in self.posts.values() if not post.deleted]

    def banks(self, post):
        return {name: at for (name, file), at in self.entries.items() if file == post.file}

    def holding(self, post):
        return [name for name in self.banks(post) if name in ("ban", "secret")]

    def open_reports(self, post):
        return [report for report in post.reports if report.answer is None]

    def verdict(self, post):
        """The action, and the codes of the reasons that ask for a moderator or that remove."""
        action, codes = self._action(post)
        kinds = {report.kind for report in self.open_reports(post)}
        codes |= {f"{kind}ed" for kind in kinds}
        return "review" if kinds and action == "allow" else action, codes

    def card(self, post):
        action, codes = self.verdict(post)
        if action != "review" and not codes & {"edited", "reported", "appealed"}:
            return None
        governing = self._governing(post)
        personal = codes & {"edited", "appealed"} or (post.text and "reported" in codes)
        alone = (governing and governing[0].scope == "post") or (
            post.text == "hate" and "hate" in codes
        )
        return ("post", post.id) if personal or alone else ("group", self.groups[post.file])

    def _action(self, post):
        governing, direct = self._governing(post), self._direct(post)
        if self._is_held(post) and not direct:
            return "remove", {"edited"}
        if governing and governing[0].action == "remove":
            return "remove", set()
        flags = {}
        if not (governing and direct and direct[-1].action == "allow"):
            excused = {rule for allow in governing for rule in allow.rules} - {post.text}
            flags = {rule: action for rule, action in post.rules.items() if rule not in excused}
        actions = set(flags.values())
        for name, added in self.banks(post).items():
            shown = [allow for allow in governing if name in allow.banks and added < allow.at]
            if name != "watch" and not any(a.overrides or name == "check" for a in shown):
                flags["bank"] = True
                actions.add(BANKS[name][0])
        return min(actions, default="allow"), set(flags)  # "remove" sorts before "review"

    def _direct(self, post):
        standing = (each for each in self.decisions if not each.undone)
        return [each for each in standing if each.post is post and each.edition == post.edition]

    def _governing(self, post):
        """The decision in force, and then those under it that agree."""
        alone = itertools.takewhile(lambda each: each.scope == "post", self._direct(post)[::-1])
        wide = [each for each in self.decisions if not each.undone and self._reaches(each, post)]
        ranked = [*alone, *wide[::-1]]
        return list(itertools.takewhile(lambda each: each.action == ranked[0].action, ranked))

    def _reaches(self, decision, post):
        covers = {"everywhere": True, "channel": decision.channel == post.channel, "post": False}
        return covers[decision.scope] and self.groups[decision.file] == self.groups[post.file]

    def _is_held(self, post):
        return post.held_for_good or any(not each.undone for each in post.held_by or ())

    def _new_edition(self, post):
        if not post.deleted:
            removals = [each for each in self._governing(post) if each.action == "remove"]
            removed, direct = self._action(post)[0] == "remove", self._direct(post)
            if removed and self._is_held(post) and all(each.action == "remove" for each in direct):
                post.held_by = post.held_by + removals
            else:
                post.held_by, post.held_for_good = removals, removed and not removals
        post.edition += 1

    def _fired(self, post):
        calm = post.file[0] == "calm"
        fires = {
            "hate": not calm or post.text == "hate",
            "kids": calm and post.channel == "kids",
            "listed": "watch" in self.banks(post),
            "weather": calm,
        }
        return {rule: action for rule, action in self.policy.items() if fires[rule]}
