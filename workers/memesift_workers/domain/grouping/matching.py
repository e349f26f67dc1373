"""Choose, among the groups and families that were found, those that a meme belongs with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from memesift_models.bundles.manifest import Thresholds
from memesift_workers.domain.grouping import keys
from memesift_workers.domain.grouping.margins import Line
from memesift_workers.domain.grouping.pixels import Preview, letters_agree, pictures_agree
from memesift_workers.domain.grouping.wording import Relation, are_alike, core_letters, relation

MOST_FAMILIES, MOST_GROUPS = 3, 24
# A copy's words vouch for it, so it may lie further from its original than a family allows.
COPY_SLACK = 0.1

# Template vectors take all flat drawings for much alike. Below these cosines, sight must agree.
_SURE_COPY, _SURE_FAMILY = 0.9, 0.65
_VOUCHING_LETTERS = 8
_CLOSE_LOOKS = 2

_Sight = Callable[[Preview, Preview], bool]


@dataclass(frozen=True, eq=False)
class Member:
    image_sha256: str
    lines: list[Line]
    unread: bool
    """What was left unread could be anything, so words alone never make such a picture a copy."""
    fingerprint: str
    vector: np.ndarray
    template: str
    template_vector: np.ndarray

    @cached_property
    def core(self) -> str:
        return core_letters(self.lines)

    def asks_for(self, families: Sequence["Anchor"]) -> set[int]:
        ids = [each.family for each in families]
        return {key for core in self._cores for key in keys.asked_for(core, ids)}

    @cached_property
    def _cores(self) -> set[str]:
        """A line that is marginal here may have been part of a first member's caption."""
        if not any(line.marginal for line in self.lines):
            return {self.core}
        return {self.core, core_letters([Line(line.text) for line in self.lines])}


class Match(NamedTuple):
    family: int | None
    copy_group: int | None
    originals: list[int]
    """Groups that it adds words to."""
    variants: list[int]
    """Groups that add words to it."""


class Anchor(NamedTuple):
    """The first member of a group or a family, and how near it is to the meme in hand."""

    id: int
    family: int
    image_sha256: str
    lines: list[Line]
    unread: bool
    template_cosine: float | None
    """The cosine of template vectors. None where another bundle made the anchor's."""
    picture_cosine: float | None
    """Of picture vectors."""
    shared: int
    """Keys in common."""


class Candidates(NamedTuple):
    """Each has the likeliest first."""

    groups: list[Anchor]
    families: list[Anchor]


class GroupMatcher:
    """For one meme. It can be asked again once more groups are known, and compares none twice."""

    def __init__(
        self, member: Member, least: Thresholds, preview_of: Callable[[str], bytes | None]
    ) -> None:
        self._member, self._least, self._preview_of = member, least, preview_of
        self._relations: dict[str, Relation | None] = {}
        self._sights: dict[tuple[_Sight, str], bool | None] = {}

    def match(self, nearby: Candidates) -> Match:
        related = [(group, self._relation(group)) for group in nearby.groups]
        if copy := self._copy(related):
            return Match(copy.family, copy.id, [], [])
        near = (
            each for each in nearby.families if (each.template_cosine or 0) >= self._least.family
        )
        family = next((e.family for e in near if self._same_picture(e, _SURE_FAMILY)), None)
        adds, drops = (
            [g.id for g, kind in related if kind is wanted and self._same_picture(g, _SURE_FAMILY)]
            for wanted in (Relation.ADDS_WORDS, Relation.DROPS_WORDS)
        )
        return Match(family, None, adds, drops)

    def _copy(self, related: list[tuple[Anchor, Relation | None]]) -> Anchor | None:
        member = self._member
        same = sorted((g for g, kind in related if kind is Relation.SAME), key=_nearest_then_oldest)
        copy = next((group for group in same if self._same_picture(group, _SURE_COPY)), None)
        if copy or not _has_places(member.lines, member.unread):
            return copy
        misread = [
            group
            for group, kind in related
            if kind and kind is not Relation.SAME
            if _has_places(group.lines, group.unread) and are_alike(member.lines, group.lines)
        ]
        by_sight = (group for group in misread[:_CLOSE_LOOKS] if self._seen(letters_agree, group))
        return next((group for group in by_sight if self._same_picture(group, _SURE_COPY)), None)

    def _same_picture(self, anchor: Anchor, sure: float) -> bool:
        if (anchor.template_cosine or 0) >= sure:
            return True
        verdict = self._seen(pictures_agree, anchor)
        return (anchor.template_cosine or 1) >= self._least.family if verdict is None else verdict

    def _seen(self, by: _Sight, anchor: Anchor) -> bool | None:
        """None once its preview has expired."""
        if (key := (by, anchor.image_sha256)) not in self._sights:
            ours, theirs = (self._preview_of(e.image_sha256) for e in (self._member, anchor))
            self._sights[key] = None
            if ours and theirs:
                self._sights[key] = by(
                    Preview(ours, self._member.lines), Preview(theirs, anchor.lines)
                )
        return self._sights[key]

    def _relation(self, group: Anchor) -> Relation | None:
        if group.image_sha256 not in self._relations:
            self._relations[group.image_sha256] = _relation(self._member, group, self._least)
        return self._relations[group.image_sha256]


def _relation(member: Member, group: Anchor, least: Thresholds) -> Relation | None:
    """None where too few words vouch for a picture that is not quite the same."""
    if (kind := relation(member.lines, group.lines)) is not Relation.SAME:
        return kind
    wordless = min(len(member.core), len(core_letters(group.lines))) < _VOUCHING_LETTERS
    if wordless and (group.picture_cosine or 0) < least.copy_group:
        return None
    if member.unread or group.unread:
        return Relation.ADDS_WORDS if member.unread else Relation.DROPS_WORDS
    return kind


def _nearest_then_oldest(group: Anchor) -> tuple[float, int]:
    """A picture that was split off draws its own re-saves, which are all but equal to it."""
    return -round(group.picture_cosine or 0, 2), group.id


def _has_places(lines: list[Line], unread: bool) -> bool:
    """Whether all that it says has a place in its preview. An animation's words have none."""
    return all(line.box for line in lines) and (not unread or any(not line.text for line in lines))
