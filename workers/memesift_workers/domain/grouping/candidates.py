"""Choose the groups and families that are worth comparing a meme with.

The same rule serves the groups that a lookup finds in the store and the newcomers that it came too
early for, which are the batch's own and those of other workers.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from memesift_models.bundles.manifest import TEMPLATE_WIDTH, Thresholds
from memesift_workers.domain.grouping.keys import filed_under
from memesift_workers.domain.grouping.matching import Candidate, Candidates, Member, Nearness

MOST_FAMILIES, MOST_GROUPS = 3, 24
# A copy's words vouch for it, so it may lie further from its original than a family allows.
_COPY_SLACK = 0.1

Found = TypeVar("Found", bound=Nearness)


def nearest_families(found: Iterable[Found], thresholds: Thresholds) -> list[Found]:
    near = [each for each in found if _is_near(each.template_cosine, None, thresholds)]
    return sorted(near, key=lambda each: -(each.template_cosine or 0))[:MOST_FAMILIES]


def likeliest_groups(found: Iterable[Found], thresholds: Thresholds) -> list[Found]:
    """Keep the groups whose picture is near, those that share the most keys first."""
    near = [
        each
        for each in found
        if each.shared_keys and _is_near(each.template_cosine, each.picture_cosine, thresholds)
    ]
    near.sort(key=lambda each: (-each.shared_keys, -(each.picture_cosine or 0)))
    return near[:MOST_GROUPS]


@dataclass(frozen=True)
class Newcomer:
    """A group that has started since the lookup."""

    id: int
    family: int
    first: Member
    starts_family: bool

    @cached_property
    def keys(self) -> list[int]:
        return filed_under(self.first.core, self.family)


class Newcomers:
    """The groups that have started since the lookup, with `room` for so many more."""

    def __init__(self, groups: Sequence[Newcomer], room: int, thresholds: Thresholds) -> None:
        self._groups: list[Newcomer] = []
        self._vectors = np.empty((len(groups) + room, TEMPLATE_WIDTH), np.float32)
        self._thresholds = thresholds
        for group in groups:
            self.add(group)

    def add(self, group: Newcomer) -> None:
        self._vectors[len(self._groups)] = group.first.template_vector
        self._groups.append(group)

    def merged_with(self, stored: Candidates, member: Member) -> Candidates:
        """Return the candidates that the lookup would have found, had it seen these groups."""
        cosines = (self._vectors[: len(self._groups)] @ member.template_vector).tolist()
        near = [
            (group, _as_candidate(group, member, cosine))
            for group, cosine in zip(self._groups, cosines, strict=True)
            if group.first.template != member.template or _is_near(cosine, None, self._thresholds)
        ]
        if not near:
            return stored
        started = [candidate for group, candidate in near if group.starts_family]
        families = nearest_families(_distinct(stored.families, started), self._thresholds)
        asked = member.asks_for(each.family for each in families)
        found = [c._replace(shared_keys=len(asked.intersection(g.keys))) for g, c in near]
        groups = likeliest_groups(_distinct(stored.groups, found), self._thresholds)
        return Candidates(groups, families)


def _is_near(template: float | None, picture: float | None, thresholds: Thresholds) -> bool:
    """Judge by the template cosine, or by the picture cosine for another bundle's group."""
    if template is not None:
        return template >= thresholds.family - _COPY_SLACK
    return picture is not None and picture >= thresholds.copy_group


def _as_candidate(group: Newcomer, member: Member, cosine: float) -> Candidate:
    first = group.first
    template = cosine if first.template == member.template else None
    picture = (
        float(first.vector @ member.vector) if first.fingerprint == member.fingerprint else None
    )
    about = (first.image_sha256, first.lines, first.unread)
    return Candidate(group.id, group.family, *about, template, picture, shared_keys=0)


def _distinct(stored: list[Candidate], new: list[Candidate]) -> list[Candidate]:
    """Join both lists. A group that was committed during the lookup is in each."""
    return list({each.id: each for each in (*new, *stored)}.values())
