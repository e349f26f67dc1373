"""Apply the policy, the banks and the decisions to a batch of posts, and store the result."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection

from memesift_core.errors import Outage
from memesift_workers import metrics
from memesift_workers.domain.action import decide_action
from memesift_workers.domain.apply_event import Judgement
from memesift_workers.domain.decisions import Decision, DecisionsAndReports
from memesift_workers.domain.policy.facts import Facts
from memesift_workers.domain.policy.policy import CAPPED, Fired
from memesift_workers.domain.posts import Post
from memesift_workers.moderation.arrivals import COUNTS, Arrivals
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store import (
    analyses,
    counts,
    decisions,
    history,
    posts,
    reports,
    restores,
    seals,
    variants,
)
from memesift_workers.store.posts import Origin


class BatchEvaluator:
    """Loads what bears on a batch of posts in a few queries, and feeds it to the pure rules.

    Make one for each transaction, once the posts are locked. `contents` holds every post and
    judgement that the batch may evaluate. Only a `live` batch spends caps and draws audits.
    """

    def __init__(
        self,
        connection: Connection,
        rulebook: Rulebook,
        keys: Collection[bytes],
        contents: Sequence[Post | Judgement | None],
        live: bool,
    ) -> None:
        self._connection, self._rulebook, self._live = connection, rulebook, live
        self.policy = rulebook.policy.refresh(connection)
        banks = rulebook.banks.refresh(connection)
        # Read under the lock: a moderator may have split a picture off since it was looked up.
        wanted = {each.analysis_id for each in contents if each and each.analysis_id}
        self._groups_and_banks = {
            id_: (group, banks.match(hashes))
            for id_, group, hashes in analyses.groups_and_hashes(connection, wanted)
        }
        groups = list({group for group, _ in self._groups_and_banks.values() if group})
        self._originals = variants.originals_of(connection, groups)
        originals = [id_ for ids in self._originals.values() for id_ in ids]
        held = [each.held_removal for each in contents if isinstance(each, Post)]
        held_by = [id_ for removal in held if removal for id_ in removal.decisions]
        self._decisions: dict[bytes | int | None, list[Decision]] = defaultdict(list)
        self._standing: set[int] = set()
        for key, group, decision in decisions.standing(
            connection, keys, groups + originals, held_by
        ):
            self._add_decision(decision, key, group)
        self.reports: dict[bytes, dict[str, datetime]] = defaultdict(dict)
        for key, kind, received_at in reports.latest_open(connection, keys):
            self.reports[bytes(key)][kind] = received_at
        authors = {each.finding.author for each in contents if each and each.finding.author}
        self._arrivals = Arrivals(connection, groups, authors, live)
        self._least_revision = restores.least_revision(connection) if live else 1
        self._moot_reports: list[tuple[bytes, str, int]] = []
        self._revisions: list[tuple[bytes, Post]] = []

    def refreshed(self, key: bytes, before: Post) -> Post:
        """Bring a stored post up to date with its group, the banks and the decisions."""
        post = self._with_group_and_banks(before) if before.context else before
        if (facts := post.facts()).banks != before.facts().banks:
            post = self._with_bank_rules(key, post, before.facts(), facts)
        return self._settling_reports(key, post)

    def judge_arrival(self, key: bytes, post: Post, before: Post | None) -> Post:
        """Give a post that has just arrived its group, banks, counts, rules and any audit."""
        post = self._with_group_and_banks(post)
        assert post.context
        if before and before.context and before.edition == post.edition:  # it was only sent again
            counted = before.context.model_dump(include=COUNTS)
        else:
            counted = self._arrivals.count(post.finding)
        post = self.with_rules(key, replace(post, context=post.context.model_copy(update=counted)))
        if not (before and before.edition == post.edition) and self._is_audited(key, post):
            return replace(post, audit=True)
        return post

    def with_rules(self, key: bytes, post: Post) -> Post:
        """Give a post the rules that the live policy fires on it."""
        with metrics.STEP_SECONDS.labels("policy").time():
            fired = self.policy.decide(post.facts())
        return self._with_fired(key, post.with_finding(policy_version=self.policy.version), fired)

    def with_action(self, key: bytes, post: Post) -> Post:
        """Give a post its action, its reasons and its card."""
        return decide_action(post, self.said_about(key, post))[0]

    def said_about(self, key: bytes, post: Post) -> DecisionsAndReports:
        group = post.finding.copy_group
        originals = [self._decisions[each] for each in self._originals.get(group, ())]
        on_post, on_group = self._decisions[key], self._decisions[group]
        return DecisionsAndReports(on_post, on_group, originals, self.reports[key], self._standing)

    def suppose(
        self, decision: Decision, key: bytes, group: int | None, answering: Iterable[bytes]
    ) -> None:
        """Evaluate from now on as if a decision had been made, answering these posts' reports."""
        self._add_decision(decision, key, group)
        for each in answering:
            self.reports.pop(each, None)

    def finished(self, key: bytes, post: Post, before: Post | None, now: datetime) -> Post:
        """Give a post its action, and a new revision if anything that it says has changed."""
        post = self._settling_reports(key, post).with_revision(before, now, self._least_revision)
        if before is None or post.revision != before.revision:
            self._revisions.append((key, post))
        if post.finding.action == "remove" and not (
            post.held_removal or (before and before.finding.action == "remove")
        ):
            self._arrivals.add_strike(post.finding.author)
        return post

    def save(
        self, stored: Mapping[bytes, Post], current: Mapping[bytes, Post], origin: Origin
    ) -> list[Post]:
        """Write the finished posts with their history and seals. Return every new revision."""
        connection, placed = self._connection, self._groups_and_banks.values()
        seals.add(connection, {(g, m.bank) for g, banks in placed for m in banks if g and m.sealed})
        reports.answer(connection, self._moot_reports)
        posts.save(connection, stored, current, origin)
        if origin == "stream":
            history.add(connection, self._revisions, stored)
        return [post for _, post in self._revisions]

    def _add_decision(self, decision: Decision, key: bytes | None, group: int | None) -> None:
        self._standing.add(decision.id)
        if key:
            self._decisions[key].append(decision)
        if group and decision.scope != "post":
            self._decisions[group].append(decision)

    def _settling_reports(self, key: bytes, post: Post) -> Post:
        """Give a post its action, and close for good the reports that a decision has made moot."""
        post, moot = decide_action(post, self.said_about(key, post))
        for kind, decision in moot.items():
            del self.reports[key][kind]
            self._moot_reports.append((key, kind, decision.id))
        return post

    def _with_group_and_banks(self, post: Post) -> Post:
        if post.analysis_id not in self._groups_and_banks:
            raise Outage("An analysis was swept away in the middle of a batch.")
        group, banks = self._groups_and_banks[post.analysis_id]
        return replace(post.with_finding(copy_group=group), banks=banks)

    def _with_bank_rules(self, key: bytes, post: Post, old: Facts, new: Facts) -> Post:
        """Change only the rules that a change of banks decides. The rest wait for a rescore."""
        was, now = old.variables(), new.variables()
        versions = {post.finding.policy_version, *(each.policy_version for each in post.fired)}
        earlier = (self._rulebook.policy.by_version(self._connection, v) for v in versions if v)
        policies = filter(None, (self.policy, *earlier))
        lost = {
            name for each in policies for name in each.outcomes(was).keys() - each.outcomes(now)
        }
        fired_before = self.policy.outcomes(was)
        gained = [
            each.model_copy(update={"policy_version": self.policy.version})
            for each in self.policy.decide(new)
            if each.rule not in fired_before
        ]
        replaced = lost | {each.rule for each in gained}
        kept = [each for each in post.fired if each.rule not in replaced]
        return self._with_fired(key, post, (*kept, *gained))

    def _with_fired(self, key: bytes, before: Post, fired: tuple[Fired, ...]) -> Post:
        """Give a post these rules.

        One that newly removes it spends one of its removals for today.
        """
        post = replace(before, fired=fired)
        if all(each.action != "remove" for each in fired):
            return post
        outcome = self.with_action(key, post).finding
        if outcome.action != "remove" or outcome.source in ("moderator", "group"):
            return post  # a person has decided, so no cap is spent
        spent = {each.rule for each in before.fired if each.action == "remove" and not each.shadow}
        return replace(post, fired=tuple(self._capped(each, spent) for each in fired))

    def _capped(self, fired: Fired, spent: set[str]) -> Fired:
        if fired.action != "remove" or fired.shadow or fired.rule in spent or not self._live:
            return fired
        cap = self.policy.rules[fired.rule].daily_cap
        if counts.take(self._connection, f"removals by {fired.rule}", cap):
            return fired
        message = f"{fired.message} The rule has made its {cap:,} removals for today."
        changes = {"action": "review", "code": CAPPED, "priority": "high", "message": message}
        return fired.model_copy(update=changes)

    def _is_audited(self, key: bytes, post: Post) -> bool:
        """Draw allowed posts for an audit. The key is a hash, so a redelivery repeats the draw."""
        settings = self._rulebook.settings
        if not self._live or int.from_bytes(key[-4:]) / 2**32 >= settings.audit_rate:
            return False
        post = self.with_action(key, post)
        if post.card or (post.finding.source, post.finding.action) != ("policy", "allow"):
            return False
        return counts.take(self._connection, "audits", settings.audits_a_day)
