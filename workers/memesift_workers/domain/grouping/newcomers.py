"""Groups that a lookup in the store came too early for: a batch's own, and other workers'."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from memesift_models.bundles.manifest import TEMPLATE_WIDTH, Thresholds
from memesift_workers.domain.grouping.keys import filed_under
from memesift_workers.domain.grouping.matching import (
    COPY_SLACK,
    MOST_FAMILIES,
    MOST_GROUPS,
    Anchor,
    Candidates,
    Member,
)


@dataclass(frozen=True)
class Newcomer:
    id: int
    family: int
    first: Member
    starts_family: bool

    @cached_property
    def keys(self) -> list[int]:
        return filed_under(self.first.core, self.family)


class Newcomers:
    """`room` is how many more may be added."""

    def __init__(self, groups: Sequence[Newcomer], room: int, least: Thresholds) -> None:
        self._groups: list[Newcomer] = []
        self._looks = np.empty((len(groups) + room, TEMPLATE_WIDTH), np.float32)
        self._least = least
        for each in groups:
            self.add(each)

    def add(self, group: Newcomer) -> None:
        self._looks[len(self._groups)] = group.first.template_vector
        self._groups.append(group)

    def joined(self, member: Member, stored: Candidates) -> Candidates:
        """What the lookup would have given, had they been in the store."""
        cosines = (self._looks[: len(self._groups)] @ member.template_vector).tolist()
        lenient = self._least.family - COPY_SLACK
        near = [
            (group, _anchor(group, member, cosine))
            for group, cosine in zip(self._groups, cosines, strict=True)
            if cosine >= lenient or group.first.template != member.template
        ]
        if not near:
            return stored
        started = [
            anchor for group, anchor in near if group.starts_family and anchor.template_cosine
        ]
        families = sorted(
            _distinct(stored.families, started), key=lambda e: -(e.template_cosine or 0)
        )
        asked = member.asks_for(families[:MOST_FAMILIES])
        found = [
            anchor._replace(shared=shared)
            for group, anchor in near
            if anchor.template_cosine or (anchor.picture_cosine or 0) >= self._least.copy_group
            if (shared := len(asked.intersection(group.keys)))
        ]
        groups = _distinct(stored.groups, found)
        groups.sort(key=lambda each: (-each.shared, -(each.picture_cosine or 0)))
        return Candidates(groups[:MOST_GROUPS], families[:MOST_FAMILIES])


def _anchor(group: Newcomer, member: Member, cosine: float) -> Anchor:
    first = group.first
    template_cosine = cosine if first.template == member.template else None
    picture_cosine = None
    if first.fingerprint == member.fingerprint:
        picture_cosine = float(first.vector @ member.vector)
    about = (first.image_sha256, first.lines, first.unread)
    return Anchor(group.id, group.family, *about, template_cosine, picture_cosine, shared=0)


def _distinct(stored: list[Anchor], new: list[Anchor]) -> list[Anchor]:
    """A group that was committed during the lookup is in both."""
    return list({each.id: each for each in (*new, *stored)}.values())
