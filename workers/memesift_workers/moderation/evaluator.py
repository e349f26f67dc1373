"""Apply the policy, the banks and the decisions to a batch of posts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection

from memesift_core.errors import Outage
from memesift_workers import metrics
from memesift_workers.domain.action import decide_action
from memesift_workers.domain.apply_event import Judgement
from memesift_workers.domain.decisions import Decision, DecisionsAndReports
from memesift_workers.domain.policy.policy import CAPPED, Fired
from memesift_workers.domain.posts import Post
from memesift_workers.domain.verdicts import Finding
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store import analyses, counts, decisions, posts, reports, variants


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
        self._connection, self._settings, self._live = connection, rulebook.settings, live
        self._authors = {each.finding.author for each in contents if each and each.finding.author}
        self.policy = rulebook.policy.refresh(connection)
        banks = rulebook.banks.refresh(connection)
        # Read under the lock: a moderator may have split a picture off since it was looked up.
        wanted = {each.analysis_id for each in contents if each and each.analysis_id}
        self._groups_and_banks = {
            id_: (group, banks.match(hashes))
            for id_, group, hashes in analyses.groups_and_hashes(connection, wanted)
        }
        self._groups = list({group for group, _ in self._groups_and_banks.values() if group})
        self._originals = variants.originals_of(connection, self._groups)
        groups = self._groups + [id_ for ids in self._originals.values() for id_ in ids]
        self._decisions: dict[bytes | int | None, list[Decision]] = defaultdict(list)
        for key, group, decision in decisions.standing(connection, keys, groups):
            self._decisions[key].append(decision)
            if decision.scope != "post":
                self._decisions[group].append(decision)
        self.reports: dict[bytes, dict[str, datetime]] = defaultdict(dict)
        for key, kind, received_at in reports.latest(connection, keys):
            self.reports[bytes(key)][kind] = received_at
        self._sizes: dict[int, tuple[int, float]] | None = None
        self._removals: Counter[str | None] = Counter()

    def with_group_and_banks(self, post: Post) -> Post:
        """Give a post its picture's copy group and bank matches as they are now."""
        if post.analysis_id not in self._groups_and_banks:
            raise Outage("An analysis was swept away in the middle of a batch.")
        group, banks = self._groups_and_banks[post.analysis_id]
        return replace(post.with_finding(copy_group=group), banks=banks)

    def judge_arrival(self, key: bytes, post: Post, before: Post | None) -> Post:
        """Give a post that has just arrived its counts, its rules and perhaps an audit."""
        assert post.context
        if before and before.context and before.edition == post.edition:  # it was only sent again
            fields = {"group_size", "group_growth", "author_removals"}
            counted = before.context.model_dump(include=fields)
        else:
            counted = self._count_arrival(post.finding)
        post = self.with_rules(key, replace(post, context=post.context.model_copy(update=counted)))
        if not (before and before.edition == post.edition) and self._is_audited(key, post):
            return replace(post, audit=True)
        return post

    def with_rules(self, key: bytes, post: Post) -> Post:
        """Give a post the rules that the live policy fires on it."""
        removed_by = {f.rule for f in post.fired if f.action == "remove" and not f.shadow}
        with metrics.STEP_SECONDS.labels("policy").time():
            fired = self.policy.decide(post.facts())
        post = replace(post.with_finding(policy_version=self.policy.version), fired=fired)
        if all(each.action != "remove" for each in fired):
            return post
        outcome = self.with_action(key, post).finding
        if outcome.action != "remove" or outcome.source in ("moderator", "group"):
            return post  # a person has decided, so no cap is spent
        return replace(post, fired=tuple(self._capped(each, removed_by) for each in fired))

    def with_action(self, key: bytes, post: Post) -> Post:
        """Give a post its action, its reasons and its card."""
        group = post.finding.copy_group
        originals = [self._decisions[each] for each in self._originals.get(group, ())]
        on_post, on_group = self._decisions[key], self._decisions[group]
        return decide_action(
            post, DecisionsAndReports(on_post, on_group, originals, self.reports[key])
        )

    def count_removal(self, author: str | None) -> None:
        """Count a removal against its author, for the batch's later posts."""
        self._removals[author] += author is not None

    def _count_arrival(self, finding: Finding) -> dict[str, int]:
        """Return the counts that rules can ask about, with this post among its group's."""
        if self._sizes is None:
            self._sizes = counts.of_groups(self._connection, self._groups)
            if self._authors:
                self._removals = Counter(posts.removals(self._connection, self._authors))
        size, growth = 0, 0.0
        if group := finding.copy_group:
            size, growth = self._sizes.get(group, (0, 0))
            size, growth = self._sizes[group] = (size + self._live, growth + self._live)
        removals = self._removals[finding.author]
        return {"group_size": size, "group_growth": round(growth), "author_removals": removals}

    def _capped(self, fired: Fired, removed_by: set[str]) -> Fired:
        """Spend one of a rule's removals for today, or send the post to review if none is left."""
        if fired.action != "remove" or fired.shadow or fired.rule in removed_by or not self._live:
            return fired
        cap = self.policy.rules[fired.rule].daily_cap
        if counts.take(self._connection, f"removals by {fired.rule}", cap):
            return fired
        message = f"{fired.message} The rule has made its {cap:,} removals for today."
        changes = {"action": "review", "code": CAPPED, "priority": "high", "message": message}
        return fired.model_copy(update=changes)

    def _is_audited(self, key: bytes, post: Post) -> bool:
        """Draw allowed posts for an audit. The key is a hash, so a redelivery repeats the draw."""
        if not self._live or int.from_bytes(key[-4:]) / 2**32 >= self._settings.audit_rate:
            return False
        post = self.with_action(key, post)
        if post.card or (post.finding.source, post.finding.action) != ("policy", "allow"):
            return False
        return counts.take(self._connection, "audits", self._settings.audits_a_day)
