"""Put a batch of pictures in their copy groups and families.

Copies that two workers see at once must meet, so groups start under one lock. All that is slow
comes before it: the lookups, the comparisons and the index of new families. Under the lock a draft
is only checked against the groups that have started since, and written.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from memesift_models.bundles.manifest import Thresholds
from memesift_workers.domain.grouping.matching import Match, Member
from memesift_workers.domain.grouping.newcomers import Newcomer, Newcomers
from memesift_workers.store import copy_groups, tables
from memesift_workers.store.bulk import new_ids
from memesift_workers.store.database import sql
from memesift_workers.store.queries import candidates

# Stands for the id of a group that is not written yet. It is high, since ties go to the oldest.
_UNWRITTEN = 2**62


class Place(NamedTuple):
    copy_group: int | None
    family: int | None


class _Plan(NamedTuple):
    matches: dict[str, Match]
    started: dict[str, Newcomer]


class Placing:
    """Making one drafts the places, without the lock. `members` are keyed by SHA-256."""

    def __init__(
        self,
        connection: Connection,
        members: Mapping[str, Member],
        least: Thresholds,
        jpegs: Mapping[str, bytes],
    ) -> None:
        self._connection, self._members, self._least = connection, members, least
        self._matcher = partial(candidates.matcher, connection, least=least, jpegs=jpegs)
        self._families: dict[str, int] = {}
        self._last = candidates.last_group(connection)
        self._look_up()
        self._draft = self._plan([], {})

    def finish(self, earlier: Mapping[str, Place]) -> dict[str, Place]:
        """Hold `Lock.GROUPING`. Pictures that are in a group already stay there."""
        kept = {sha: own for sha, own in earlier.items() if own.copy_group and sha in self._members}
        others = candidates.groups_since(self._connection, self._last)
        plan = self._plan(others, kept) if others or kept else self._draft
        while self._is_outdated(plan, kept):
            self._drop_families(but={})
            self._look_up()
            plan = self._plan([], kept)
        self._drop_families(but=plan.started)
        return kept | self._write(plan)

    def _look_up(self) -> None:
        members = list(self._members.values())
        self._stored = candidates.look_up(self._connection, members, self._least)
        self._matchers = list(map(self._matcher, members))

    def _plan(self, others: list[Newcomer], kept: Mapping[str, Place]) -> _Plan:
        newcomers, plan = Newcomers(others, len(self._members), self._least), _Plan({}, {})
        for nth, (sha, member) in enumerate(self._members.items()):
            if sha in kept:
                continue
            near = newcomers.joined(member, self._stored[nth])
            found = plan.matches[sha] = self._matchers[nth].match(near)
            if not found.copy_group:
                family = found.family or self._own_family(sha)
                plan.started[sha] = Newcomer(_UNWRITTEN + nth, family, member, not found.family)
                newcomers.add(plan.started[sha])
        return plan

    def _own_family(self, sha: str) -> int:
        if sha not in self._families:
            self._families[sha] = copy_groups.start_family(self._connection, self._members[sha])
        return self._families[sha]

    def _drop_families(self, but: Mapping[str, Newcomer]) -> None:
        """Nobody else has seen them."""
        unused = [sha for sha in self._families if not (sha in but and but[sha].starts_family)]
        if ids := [self._families.pop(sha) for sha in unused]:
            sql(self._connection, "DELETE FROM families WHERE id = ANY(:ids)", ids=ids)

    def _is_outdated(self, plan: _Plan, kept: Mapping[str, Place]) -> bool:
        """Whether something that it names was swept away, or has just been given new vectors."""
        found = plan.matches.values()
        named = {id_ for e in found for id_ in (e.copy_group, *e.originals, *e.variants) if id_}
        stored = {id_ for id_ in named if id_ < _UNWRITTEN}
        if not copy_groups.all_exist(
            self._connection, stored, {e.family for e in found if e.family}
        ):
            return True
        joined: Mapping[str, Match | Place] = {**plan.matches, **kept}
        joining = {e.copy_group: self._members[sha] for sha, e in joined.items() if e.copy_group}
        return copy_groups.adopt(self._connection, joining)

    def _write(self, plan: _Plan) -> dict[str, Place]:
        drawn = new_ids(self._connection, tables.copy_groups, len(plan.started))
        ids = {group.id: id_ for group, id_ in zip(plan.started.values(), drawn, strict=True)}
        copy_groups.start(self._connection, {ids[each.id]: each for each in plan.started.values()})
        places, links = {}, []
        for sha, found in plan.matches.items():
            if found.copy_group:
                places[sha] = Place(ids.get(found.copy_group, found.copy_group), found.family)
            else:
                own = ids[plan.started[sha].id]
                places[sha] = Place(own, plan.started[sha].family)
                links += [(ids.get(each, each), own) for each in found.originals]
                links += [(own, ids.get(each, each)) for each in found.variants]
        copy_groups.link(self._connection, links)
        return places
