"""Apply the rulebook and the decisions to a batch of posts, and store the result."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, partial

from sqlalchemy import Connection

from memesift_core.errors import Outage
from memesift_workers import metrics
from memesift_workers.domain.action import decide_action
from memesift_workers.domain.decisions import Decision, DecisionsAndReports
from memesift_workers.domain.judgement import Judgement
from memesift_workers.domain.policy.facts import ListMatches
from memesift_workers.domain.policy.policy import CAPPED, DEFAULT_CAP, Fired, Policy
from memesift_workers.domain.posts import Post
from memesift_workers.domain.verdicts import Action, ReportOutcome
from memesift_workers.moderation.arrivals import COUNTS, Arrivals
from memesift_workers.moderation.rulebook import Rulebook
from memesift_workers.store import (
    analyses,
    counts,
    decisions,
    history,
    pending,
    posts,
    reports,
    restores,
    seals,
    variants,
)
from memesift_workers.store.posts import Origin

_OUTCOMES_A_REVISION = 100


class BatchEvaluator:
    """Loads what bears on a batch of posts in a few queries, and feeds it to the pure rules.

    Make one for each transaction, once the posts are locked. `contents` holds every post and
    judgement that the batch may evaluate. Only a `live` batch spends caps and draws audits.
    `unstored` gives the copy group and the hashes of each analysis that is not in the store.
    """

    def __init__(
        self,
        connection: Connection,
        rulebook: Rulebook,
        keys: Collection[bytes],
        contents: Sequence[Post | Judgement | None],
        live: bool,
        unstored: Sequence[tuple[int, int | None, Sequence[bytes]]] = (),
    ) -> None:
        self._connection, self._rulebook, self._live = connection, rulebook, live
        self.policy = rulebook.policy.refresh(connection)
        banks = rulebook.banks.refresh(connection)
        self._lists = rulebook.lists.refresh(connection)
        # Read under the lock: a moderator may have split a picture off since it was looked up.
        present = [each for each in contents if each]
        wanted = {
            p.analysis_id for each in present for p in each.pictures or [each] if p.analysis_id
        }
        self._groups_and_banks = {
            id_: (group, banks.match(hashes))
            for id_, group, hashes in (*analyses.groups_and_hashes(connection, wanted), *unstored)
        }
        waves = {each.finding.copy_group for each in present if not each.analysis_id}
        groups = list(filter(None, waves | {group for group, _ in self._groups_and_banks.values()}))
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
        self._to_announce: set[bytes] = set()
        for key, kind, received_at, is_answered in reports.unfinished(connection, keys):
            if is_answered:
                self._to_announce.add(bytes(key))
            else:
                self.reports[bytes(key)][kind] = received_at
        authors = {each.finding.author for each in contents if each and each.finding.author}
        self._arrivals = Arrivals(connection, groups, authors, live)
        self._least_revision = restores.least_revision(connection) if live else 1
        self._revisions: list[tuple[bytes, Post]] = []

    def refreshed(self, key: bytes, before: Post) -> Post:
        """Bring a stored post up to date with its group, the banks, the lists and the decisions."""
        post = before.map_parts(self._with_matches)
        if any(_matched(old) != _matched(new) for old, new in _paired(before, post)):
            parts = [self._with_match_rules(old, new) for old, new in _paired(before, post)]
            post = self._within_caps(key, post.with_parts(parts), before)
        elif any(each.uncounted for each in post.fired):
            post = self._within_caps(key, post, before)
        return self._settling_reports(key, post)

    def judge_arrival(self, key: bytes, post: Post, before: Post | None) -> Post:
        """Give a post that has just arrived its groups, matches, counts, rules and any audit."""
        resent = before if before and before.context and before.edition == post.edition else None
        earlier = (
            {part.finding.image_sha256: part.context for part in resent.parts()} if resent else {}
        )
        counts_of = cache(partial(self._arrivals.count, post.finding.author))

        def counted(part: Post) -> Post:
            part, was = self._with_matches(part), earlier.get(part.finding.image_sha256)
            values = was.model_dump(include=COUNTS) if was else counts_of(part.finding.copy_group)
            return replace(part, context=part.context and part.context.model_copy(update=values))

        post = self.with_rules(key, post.map_parts(counted), resent)
        if not (before and before.edition == post.edition) and self._is_audited(key, post):
            return replace(post, audit=True)
        return post

    def with_rules(self, key: bytes, post: Post, before: Post | None) -> Post:
        """Give a post the rules that the live policy fires on it. `before` has spent its caps."""
        post = post.with_finding(policy_version=self.policy.version)
        with metrics.STEP_SECONDS.labels("policy").time():
            post = _with_fired(post, self.policy)
        return self._within_caps(key, post, before)

    def with_action(self, key: bytes, post: Post) -> Post:
        """Give a post its action, its reasons and its card."""
        return decide_action(post, self.said_about(key, post), self.policy.wording)[0]

    def actions_under(self, key: bytes, post: Post, policies: Iterable[Policy]) -> list[Action]:
        """Return the action that a stored post would get under each policy, if it had no caps."""
        post = post.map_parts(self._with_matches)
        return [self.with_action(key, _with_fired(post, each)).finding.action for each in policies]

    def said_about(self, key: bytes, post: Post) -> DecisionsAndReports:
        group = post.finding.copy_group
        originals = [self._decisions[each] for each in self._originals.get(group, ())]
        on_post, on_group = self._decisions[key], self._decisions[group]
        said = DecisionsAndReports(on_post, on_group, originals, self.reports[key], self._standing)
        if not post.pictures:
            return said
        # Whoever allowed one of these pictures for its group has seen the others in this post too.
        # Such an allow ranks as the oldest, so that it never overturns another picture's removal.
        seen = [
            e
            for e in on_post
            if e.edition == post.edition and e.action == "allow" and e.scope != "post"
        ]
        each_part = (self.said_about(key, part) for part in post.parts())
        return replace(
            said, on_pictures=[replace(e, on_group=[*seen, *e.on_group]) for e in each_part]
        )

    def suppose(
        self, decision: Decision, key: bytes, group: int | None, answering: Iterable[bytes]
    ) -> None:
        """Evaluate from now on as if a decision had been made, answering these posts' reports."""
        self._add_decision(decision, key, group)
        for each in answering:
            self.reports.pop(each, None)

    def finished(
        self, key: bytes, post: Post, before: Post | None, now: datetime, is_published: bool = True
    ) -> Post:
        """Give a post its action, and a new revision if anything that it says has changed.

        Only a revision that `is_published` announces the outcomes of reports.
        """
        post = self._settling_reports(key, post)
        answered = self._announce(key) if is_published else []
        post = post.with_revision(before, now, self._least_revision, answered)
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
        pending.add_keys(connection, self._to_announce & current.keys())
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
        post, moot = decide_action(post, self.said_about(key, post), self.policy.wording)
        for kind, decision in moot.items():
            del self.reports[key][kind]
            reports.answer(self._connection, key, kind, decision.id)
            self._to_announce.add(key)
        return post

    def _announce(self, key: bytes) -> list[ReportOutcome]:
        """Take the next outcomes of a post's reports. Any others wait for its next revision."""
        if key not in self._to_announce:
            return []
        answered = reports.announce(self._connection, key, _OUTCOMES_A_REVISION)
        if len(answered) < _OUTCOMES_A_REVISION:
            self._to_announce.discard(key)
        return answered

    def _with_matches(self, part: Post) -> Post:
        """Give a part its copy group, and the word lists and the banks that match it."""
        facts = part.facts()
        part = replace(part, context=facts.with_lists(self._lists.match(facts)).context)
        if part.is_text_only:
            return part
        if part.analysis_id not in self._groups_and_banks:
            raise Outage("An analysis was swept away in the middle of a batch.")
        group, banks = self._groups_and_banks[part.analysis_id]
        return replace(part.with_finding(copy_group=group), banks=banks)

    def _with_match_rules(self, old: Post, post: Post) -> Post:
        """Change only the rules that a bank or a list has changed. The rest wait for a rescore."""
        if _matched(old) == _matched(post):
            return post
        new = post.facts()
        was, now = old.facts().variables(), new.variables()
        versions = {post.finding.policy_version, *(each.policy_version for each in post.fired)}
        earlier = (self._rulebook.policy.by_version(self._connection, v) for v in versions if v)
        policies = filter(None, (self.policy, *earlier))
        lost = {
            name for each in policies for name in each.outcomes(was).keys() - each.outcomes(now)
        }
        # A rule that stays fired is replaced too if a term has moved between the meme and the post.
        fired_before = {each.rule: each for each in self.policy.decide(old.facts())}
        stored = {each.rule for each in post.fired}
        gained = [
            each.model_copy(update={"policy_version": self.policy.version})
            for each in self.policy.decide(new)
            if each.rule not in fired_before
            or (each.rule in stored and each.about_post != fired_before[each.rule].about_post)
        ]
        replaced = lost | {each.rule for each in gained}
        kept = [each for each in post.fired if each.rule not in replaced]
        return replace(post, fired=(*kept, *gained))

    def _within_caps(self, key: bytes, post: Post, before: Post | None) -> Post:
        """Let each rule that newly removes a post spend one of its removals for today.

        A rule that has none left sends the post to review. While a bank removes the post, its rules
        spend nothing.
        """
        spent = _removing_rules(before, counted_only=True) if before else set()
        if not (self._live and (new := _removing_rules(post) - spent)):
            return post
        outcome = self.with_action(key, post).finding
        if outcome.action != "remove" or outcome.source in ("moderator", "group"):
            return post  # a person has decided, so no cap is spent
        uncounted, met = new if outcome.source == "bank" else set(), {}
        for name in sorted(new - uncounted):
            rule = self.policy.rules.get(name)
            cap = rule.daily_cap if rule else DEFAULT_CAP
            if not counts.take_removal(self._connection, name, cap):
                met[name] = cap
        return post.map_parts(
            lambda part: replace(part, fired=tuple(_capped(e, met, uncounted) for e in part.fired))
        )

    def _is_audited(self, key: bytes, post: Post) -> bool:
        """Draw allowed posts for an audit. The key is a hash, so a redelivery repeats the draw."""
        settings = self._rulebook.settings
        if not self._live or int.from_bytes(key[-4:]) / 2**32 >= settings.audit_rate:
            return False
        post = self.with_action(key, post)
        if post.card or (post.finding.source, post.finding.action) != ("policy", "allow"):
            return False
        return counts.take(self._connection, "audits", settings.audits_a_day)


def _paired(before: Post, after: Post) -> Iterable[tuple[Post, Post]]:
    return zip(before.parts(), after.parts(), strict=True)


def _matched(part: Post) -> tuple[list[str], ListMatches | None]:
    return [match.bank for match in part.banks], part.context.lists if part.context else None


def _with_fired(post: Post, policy: Policy) -> Post:
    return post.map_parts(lambda part: replace(part, fired=policy.decide(part.facts())))


def _removing_rules(post: Post, counted_only: bool = False) -> set[str]:
    removing = (each for each in post.fired if each.action == "remove" and not each.shadow)
    return {each.rule for each in removing if not (counted_only and each.uncounted)}


def _capped(fired: Fired, met: Mapping[str, int], uncounted: Collection[str]) -> Fired:
    fired = fired.model_copy(update={"uncounted": fired.rule in uncounted})
    if fired.action != "remove" or fired.rule not in met:
        return fired
    message = f"{fired.message} The rule has made its {met[fired.rule]:,} removals for today."
    changes = {"action": "review", "code": CAPPED, "priority": "high", "message": message}
    return fired.model_copy(update=changes)
