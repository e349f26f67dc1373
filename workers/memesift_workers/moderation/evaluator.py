"""Apply the policy, banks and decisions to a batch of items, with what the store knows of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy import Connection

from memesift_core.errors import Outage
from memesift_core.settings import Settings
from memesift_workers import metrics
from memesift_workers.domain.action import Decision, DecisionsAndReports, decide_action
from memesift_workers.domain.apply_event import Judgement
from memesift_workers.domain.policy.files import load_policy
from memesift_workers.domain.policy.policy import CAPPED, Fired
from memesift_workers.domain.posts import Post
from memesift_workers.domain.verdicts import Finding
from memesift_workers.store import counts
from memesift_workers.store.banks import BankMatcher
from memesift_workers.store.database import sql
from memesift_workers.store.policies import LivePolicy

_MOST_REMOVALS = 1_000
_RULINGS = f"""
    SELECT item_key, copy_group, {", ".join(Decision._fields)} FROM rulings
    WHERE undone_at IS NULL AND (item_key = ANY(:keys) OR copy_group = ANY(:ids)
        AND scope <> 'post')
    ORDER BY id"""
_PLACES = "SELECT id, copy_group, hashes FROM analyses WHERE id = ANY(:ids)"
_REPORTS = """
    SELECT item_key, kind, max(received_at) FROM reports WHERE item_key = ANY(:keys) AND NOT void
    GROUP BY 1, 2"""
_REMOVALS = """
    SELECT name, (SELECT count(*) FROM (
        SELECT FROM items WHERE author = name AND action = 'remove' AND origin = 'stream'
            LIMIT :most
    ) AS some_) FROM unnest(CAST(:names AS text[])) AS name"""


@dataclass(frozen=True)
class Rulebook:
    """What a process keeps between batches. Each batch checks that it is still current."""

    settings: Settings
    policy: LivePolicy
    banks: BankMatcher = field(default_factory=BankMatcher)

    @classmethod
    def open(cls, settings: Settings) -> "Rulebook":
        """Raises `UserError` for a faulty policy file."""
        return cls(settings, LivePolicy(load_policy(settings.policy)))


class BatchEvaluator:
    """For one transaction, made once the items are locked. `contents` are all that they may get."""

    def __init__(
        self,
        connection: Connection,
        rulebook: Rulebook,
        keys: Collection[bytes],
        contents: Sequence[Post | Judgement | None],
        live: bool,
    ) -> None:
        self._connection, self._settings, self._live = connection, rulebook.settings, live
        self._findings = [each.finding for each in contents if each]
        self.policy = rulebook.policy.refresh(connection)
        banks = rulebook.banks.refresh(connection)
        # Read under the lock: a moderator may have split a picture off since it was looked up.
        wanted = list({each.analysis_id for each in contents if each and each.analysis_id})
        self._places = {
            id_: (group, banks.match(hashes))
            for id_, group, hashes in sql(connection, _PLACES, ids=wanted)
        }
        self._groups = list({group for group, _ in self._places.values() if group})

        self._originals: dict[int | None, list[int]] = defaultdict(list)
        links = "SELECT variant, original FROM variants WHERE variant = ANY(:ids)"
        for variant, original in sql(connection, links, ids=self._groups):
            self._originals[variant].append(original)
        self._rulings: dict[bytes | int | None, list[Decision]] = defaultdict(list)
        ids = self._groups + [each for own in self._originals.values() for each in own]
        for key, group, *fields in sql(connection, _RULINGS, keys=list(keys), ids=ids):
            self._rulings[bytes(key)].append(ruling := Decision(*fields))
            if ruling.scope != "post":
                self._rulings[group].append(ruling)
        self.reports: dict[bytes, dict[str, datetime]] = defaultdict(dict)
        for key, kind, at in sql(connection, _REPORTS, keys=list(keys)):
            self.reports[bytes(key)][kind] = at
        self._sizes: dict[int, tuple[int, float]] | None = None
        self._removals: Counter[str | None] = Counter()

    def placed(self, item: Post) -> Post:
        """With its picture's copy group and banks as they are now."""
        if item.analysis_id not in self._places:
            raise Outage("An analysis was swept away in the middle of a batch.")
        group, banks = self._places[item.analysis_id]
        return replace(item.with_finding(copy_group=group), banks=banks)

    def arrived(self, key: bytes, item: Post, before: Post | None) -> Post:
        """Note how things stand around a post that has just been read, and judge it by that."""
        assert item.context
        if before and before.context and before.edition == item.edition:  # it is no new post
            fields = {"group_size", "group_growth", "author_removals"}
            around = before.context.model_dump(include=fields)
        else:
            around = self._count_in(item.finding)
        item = self.ruled(key, replace(item, context=item.context.model_copy(update=around)))
        if not (before and before.edition == item.edition) and self._is_audited(key, item):
            return replace(item, audit=True)
        return item

    def ruled(self, key: bytes, item: Post) -> Post:
        """With the rules that the live policy fires on it."""
        counted = {each.rule for each in item.fired if each.action == "remove" and not each.shadow}
        with metrics.STEP_SECONDS.labels("policy").time():
            decided = self.policy.decide(item.facts())
        item = replace(item.with_finding(policy_version=self.policy.version), fired=decided)
        if all(each.action != "remove" for each in decided):
            return item
        outcome = self.resolved(key, item).finding
        if outcome.action != "remove" or outcome.source in ("moderator", "group"):
            return item  # a person has decided, so no cap is spent
        return replace(item, fired=tuple(self._capped(each, counted) for each in decided))

    def resolved(self, key: bytes, item: Post) -> Post:
        group = item.finding.copy_group
        originals = [self._rulings[each] for each in self._originals[group]]
        record = DecisionsAndReports(
            self._rulings[key], self._rulings[group], originals, self.reports[key]
        )
        return decide_action(item, record)

    def note_removal(self, author: str | None) -> None:
        self._removals[author] += author is not None

    def _count_in(self, finding: Finding) -> dict[str, int]:
        if self._sizes is None:
            self._sizes = counts.of_groups(self._connection, self._groups)
            if names := list({each.author for each in self._findings if each.author}):
                found = sql(self._connection, _REMOVALS, names=names, most=_MOST_REMOVALS)
                self._removals = Counter(dict(found.all()))
        size, growth = 0, 0.0
        if group := finding.copy_group:
            size, growth = self._sizes.get(group, (0, 0))
            size, growth = self._sizes[group] = (size + self._live, growth + self._live)
        removals = self._removals[finding.author]
        return {"group_size": size, "group_growth": round(growth), "author_removals": removals}

    def _capped(self, fired: Fired, counted: set[str]) -> Fired:
        if fired.action != "remove" or fired.shadow or fired.rule in counted or not self._live:
            return fired
        cap = self.policy.rules[fired.rule].daily_cap
        if counts.take(self._connection, f"removals by {fired.rule}", cap):
            return fired
        message = f"{fired.message} The rule has made its {cap:,} removals for today."
        changes = {"action": "review", "code": CAPPED, "priority": "high", "message": message}
        return fired.model_copy(update=changes)

    def _is_audited(self, key: bytes, item: Post) -> bool:
        """The key is a hash, so this is a fair draw that a redelivery repeats."""
        drawn = self._live and int.from_bytes(key[-4:]) / 2**32 < self._settings.audit_rate
        if (
            not drawn
            or (ruled := self.resolved(key, item)).card
            or ruled.finding.source != "policy"
        ):
            return False
        allowed = ruled.finding.action == "allow"
        return allowed and counts.take(self._connection, "audits", self._settings.audits_a_day)
