"""The grouping step: put a batch's new pictures in their copy groups and families, and store them.

Copies that two workers see at once must meet, so groups start under one lock. All that is slow
comes before it: the lookups, the comparisons and the index of new families. Under the lock a draft
is only checked against the groups that have started since, and written.
"""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection

from memesift_models.bundles.manifest import Manifest, Thresholds
from memesift_workers import metrics
from memesift_workers.domain.analyses import Analysis, Membership, NewAnalysis
from memesift_workers.domain.grouping.candidates import Newcomer, Newcomers
from memesift_workers.domain.grouping.matching import GroupMatcher, Match, Member
from memesift_workers.store import analyses, copy_groups, families, previews, variants
from memesift_workers.store.locks import Lock, lock
from memesift_workers.store.queries import candidates

# Stands for the id of a group that is not written yet. It is high, since ties go to the oldest.
_UNWRITTEN = 2**62


def group_and_store(
    connection: Connection, new: Mapping[str, NewAnalysis], reader: str, manifest: Manifest
) -> dict[str, Analysis]:
    """Group new analyses and store them. Where another worker was first, its analysis stands."""
    members = {sha: each.member(sha, manifest) for sha, each in new.items() if not each.blank}
    jpegs = {sha: each.preview for sha, each in new.items()}
    draft = Draft(connection, members, manifest.thresholds, jpegs)

    lock(connection, Lock.GROUPING)
    with metrics.STEP_SECONDS.labels("locked").time():
        # A file that was seen under another bundle or reader stays in its group, even a split one.
        earlier = analyses.memberships(connection, new)
        groups = draft.write(earlier)
        stored = analyses.find(connection, earlier, reader, manifest.version) if earlier else {}
        unstored = {sha: each for sha, each in new.items() if sha not in stored}
        analyses.add(connection, unstored, groups, reader, manifest)
        # Read back, so that a verdict is spelled the same on a redelivery: jsonb orders its keys.
        return analyses.find(connection, new, reader, manifest.version)


def find_match(
    connection: Connection, member: Member, thresholds: Thresholds, jpegs: Mapping[str, bytes]
) -> Match:
    """Return the stored groups that one picture matches, and store nothing."""
    [found] = candidates.look_up(connection, [member], thresholds)
    return _matcher(connection, member, thresholds, jpegs).match(found)


class _Plan(NamedTuple):
    matches: dict[str, Match]
    started: dict[str, Newcomer]


class Draft:
    """The groups of a batch's pictures, worked out without the lock.

    `members` and `jpegs`, the previews that the store does not have yet, are keyed by SHA-256.
    """

    def __init__(
        self,
        connection: Connection,
        members: Mapping[str, Member],
        thresholds: Thresholds,
        jpegs: Mapping[str, bytes],
    ) -> None:
        self._connection, self._members = connection, members
        self._thresholds, self._jpegs = thresholds, jpegs
        self._new_families: dict[str, int] = {}
        self._last_group = candidates.last_group(connection)
        self._look_up()
        self._drafted = self._plan([], {})

    def write(self, earlier: Mapping[str, Membership]) -> dict[str, Membership]:
        """Bring the draft up to date and start its new groups. Hold `Lock.GROUPING`.

        A picture that has a group in `earlier` stays there.
        """
        kept = {sha: old for sha, old in earlier.items() if old.copy_group and sha in self._members}
        others = candidates.groups_since(self._connection, self._last_group)
        plan = self._plan(others, kept) if others or kept else self._drafted
        while self._is_outdated(plan, kept):
            self._drop_new_families(but={})
            self._look_up()
            plan = self._plan([], kept)
        self._drop_new_families(but=plan.started)
        return kept | self._start_groups(plan)

    def _look_up(self) -> None:
        connection, members = self._connection, list(self._members.values())
        self._stored = candidates.look_up(connection, members, self._thresholds)
        self._matchers = [_matcher(connection, m, self._thresholds, self._jpegs) for m in members]

    def _plan(self, others: list[Newcomer], kept: Mapping[str, Membership]) -> _Plan:
        newcomers, plan = Newcomers(others, len(self._members), self._thresholds), _Plan({}, {})
        for nth, (sha, member) in enumerate(self._members.items()):
            if sha in kept:
                continue
            found = newcomers.merged_with(self._stored[nth], member)
            match = plan.matches[sha] = self._matchers[nth].match(found)
            if not match.copy_group:
                family = match.family or self._new_family(sha)
                plan.started[sha] = Newcomer(_UNWRITTEN + nth, family, member, not match.family)
                newcomers.add(plan.started[sha])
        return plan

    def _new_family(self, sha: str) -> int:
        if sha not in self._new_families:
            self._new_families[sha] = families.start(self._connection, self._members[sha])
        return self._new_families[sha]

    def _drop_new_families(self, but: Mapping[str, Newcomer]) -> None:
        """Delete the families that an earlier plan started. No other transaction has seen them."""
        unused = [sha for sha in self._new_families if not (sha in but and but[sha].starts_family)]
        if ids := [self._new_families.pop(sha) for sha in unused]:
            families.delete(self._connection, ids)

    def _is_outdated(self, plan: _Plan, kept: Mapping[str, Membership]) -> bool:
        """Tell whether a planned group was swept away, or has just got this bundle's vectors."""
        matches = plan.matches.values()
        named = {id_ for m in matches for id_ in (m.copy_group, *m.originals, *m.variants) if id_}
        groups = {id_ for id_ in named if id_ < _UNWRITTEN}
        named_families = {match.family for match in matches if match.family}
        joined: Mapping[str, Match | Membership] = {**plan.matches, **kept}
        joining = {e.copy_group: self._members[sha] for sha, e in joined.items() if e.copy_group}
        templates, found_families = copy_groups.existing(
            self._connection, groups | joining.keys(), named_families
        )
        if not (groups <= templates.keys() and named_families == found_families):
            return True
        foreign = [
            id_ for id_, m in joining.items() if templates.get(id_, m.template) != m.template
        ]
        for id_ in foreign:
            copy_groups.replace_vectors(self._connection, id_, joining[id_])
        return bool(foreign)

    def _start_groups(self, plan: _Plan) -> dict[str, Membership]:
        drawn = copy_groups.new_ids(self._connection, len(plan.started))
        ids = {group.id: id_ for group, id_ in zip(plan.started.values(), drawn, strict=True)}
        copy_groups.start(self._connection, {ids[each.id]: each for each in plan.started.values()})
        groups, links = {}, []
        for sha, match in plan.matches.items():
            if match.copy_group:
                groups[sha] = Membership(ids.get(match.copy_group, match.copy_group), match.family)
            else:
                new = ids[plan.started[sha].id]
                groups[sha] = Membership(new, plan.started[sha].family)
                links += [(ids.get(each, each), new) for each in match.originals]
                links += [(new, ids.get(each, each)) for each in match.variants]
        variants.add(self._connection, links)
        return groups


def _matcher(
    connection: Connection, member: Member, thresholds: Thresholds, jpegs: Mapping[str, bytes]
) -> GroupMatcher:
    return GroupMatcher(
        member, thresholds, lambda sha: jpegs.get(sha) or previews.read(connection, sha)
    )
