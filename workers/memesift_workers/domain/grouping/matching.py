"""Choose, among the candidates, the copy group and the family that a meme belongs to."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from memesift_models.bundles.manifest import Thresholds
from memesift_workers.domain.grouping import keys
from memesift_workers.domain.grouping.margins import Line
from memesift_workers.domain.grouping.pixels import Preview, letters_agree, pictures_agree
from memesift_workers.domain.grouping.wording import Relation, are_alike, core_letters, relation

# Template vectors take all flat drawings for much alike. Below these cosines, the previews must
# agree as well.
_SURE_COPY, _SURE_FAMILY = 0.9, 0.65
_VOUCHING_LETTERS = 8
_MOST_LETTER_COMPARISONS = 2

_Comparison = Callable[[Preview, Preview], bool]


@dataclass(frozen=True, eq=False)
class Member:
    """A picture, as grouping sees it."""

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
        """The letters of the caption, without watermarks and frames."""
        return core_letters(self.lines)

    def asks_for(self, families: Iterable[int]) -> set[int]:
        """Return the keys that this picture's group could be filed under, in these families."""
        ids = list(families)
        return {key for core in self._cores for key in keys.asked_for(core, ids)}

    @cached_property
    def _cores(self) -> set[str]:
        """The caption with and without its marginal lines, which a first member may count."""
        if not any(line.marginal for line in self.lines):
            return {self.core}
        return {self.core, core_letters([Line(line.text) for line in self.lines])}


class Match(NamedTuple):
    family: int | None
    copy_group: int | None
    originals: list[int]
    """The groups that the meme adds words to."""
    variants: list[int]
    """The groups that add words to the meme."""


class Nearness(Protocol):
    """How near a group's first member is to the meme in hand."""

    @property
    def template_cosine(self) -> float | None:
        """The cosine of the template vectors, or None where another bundle made the group's."""

    @property
    def picture_cosine(self) -> float | None:
        """The same for the picture vectors."""

    @property
    def shared_keys(self) -> int: ...


class Candidate(NamedTuple):
    """The first member of a group or a family, with its `Nearness`."""

    id: int
    family: int
    image_sha256: str
    lines: list[Line]
    unread: bool
    template_cosine: float | None
    picture_cosine: float | None
    shared_keys: int


class Candidates(NamedTuple):
    """The groups and the families to compare a meme with, the likeliest first."""

    groups: list[Candidate]
    families: list[Candidate]


class GroupMatcher:
    """Matches one meme.

    It can be asked again once more groups are known, and compares none twice.
    """

    def __init__(
        self, member: Member, thresholds: Thresholds, preview_of: Callable[[str], bytes | None]
    ) -> None:
        self._member, self._thresholds, self._preview_of = member, thresholds, preview_of
        self._relations: dict[str, Relation | None] = {}
        self._compared: dict[tuple[_Comparison, str], bool | None] = {}

    def match(self, candidates: Candidates) -> Match:
        related = [(group, self._relation(group)) for group in candidates.groups]
        if copy := self._copy(related):
            return Match(copy.family, copy.id, [], [])
        least = self._thresholds.family
        near = (each for each in candidates.families if (each.template_cosine or 0) >= least)
        family = next((e.family for e in near if self._same_picture(e, _SURE_FAMILY)), None)
        originals, variants = (
            [g.id for g, kind in related if kind is wanted and self._same_picture(g, _SURE_FAMILY)]
            for wanted in (Relation.ADDS_WORDS, Relation.DROPS_WORDS)
        )
        return Match(family, None, originals, variants)

    def _copy(self, related: list[tuple[Candidate, Relation | None]]) -> Candidate | None:
        """Find a group with the same words, or failing that, one whose letters look the same."""
        member = self._member
        same = sorted((g for g, kind in related if kind is Relation.SAME), key=_nearest_then_oldest)
        copy = next((group for group in same if self._same_picture(group, _SURE_COPY)), None)
        if copy or not _has_positions(member.lines, member.unread):
            return copy
        misread = [
            group
            for group, kind in related
            if kind and kind is not Relation.SAME
            if _has_positions(group.lines, group.unread) and are_alike(member.lines, group.lines)
        ][:_MOST_LETTER_COMPARISONS]
        agreeing = (group for group in misread if self._compare(letters_agree, group))
        return next((group for group in agreeing if self._same_picture(group, _SURE_COPY)), None)

    def _same_picture(self, group: Candidate, sure: float) -> bool:
        if (group.template_cosine or 0) >= sure:
            return True
        agrees = self._compare(pictures_agree, group)
        return (group.template_cosine or 1) >= self._thresholds.family if agrees is None else agrees

    def _compare(self, comparison: _Comparison, group: Candidate) -> bool | None:
        """Compare the two previews. Return None if the group's preview is no longer kept."""
        if (key := (comparison, group.image_sha256)) not in self._compared:
            ours, theirs = (self._preview_of(each.image_sha256) for each in (self._member, group))
            self._compared[key] = None
            if ours and theirs:
                previews = Preview(ours, self._member.lines), Preview(theirs, group.lines)
                self._compared[key] = comparison(*previews)
        return self._compared[key]

    def _relation(self, group: Candidate) -> Relation | None:
        if group.image_sha256 not in self._relations:
            self._relations[group.image_sha256] = _relation(self._member, group, self._thresholds)
        return self._relations[group.image_sha256]


def _relation(member: Member, group: Candidate, thresholds: Thresholds) -> Relation | None:
    """Compare the captions. Return None where too few words vouch for a picture that differs."""
    if (kind := relation(member.lines, group.lines)) is not Relation.SAME:
        return kind
    wordless = min(len(member.core), len(core_letters(group.lines))) < _VOUCHING_LETTERS
    if wordless and (group.picture_cosine or 0) < thresholds.copy_group:
        return None
    if member.unread or group.unread:
        return Relation.ADDS_WORDS if member.unread else Relation.DROPS_WORDS
    return kind


def _nearest_then_oldest(group: Candidate) -> tuple[float, int]:
    """Order groups so that a picture that was split off draws its own re-saves."""
    return -round(group.picture_cosine or 0, 3), group.id


def _has_positions(lines: list[Line], unread: bool) -> bool:
    """Tell whether every line has a position in the preview. An animation's lines have none."""
    return all(line.box for line in lines) and (not unread or any(not line.text for line in lines))
