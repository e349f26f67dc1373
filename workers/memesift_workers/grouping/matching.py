"""Choose, among the groups and families that the store found, those that a meme belongs with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from memesift_models.manifest import Thresholds
from memesift_workers.grouping.margins import Line
from memesift_workers.grouping.pixels import Seen, say_the_same, show_the_same
from memesift_workers.grouping.wording import Relation, are_alike, core_letters, relation

# Template vectors take all flat drawings for much alike. Below these cosines, sight must agree.
_SURE_COPY, _SURE_FAMILY = 0.9, 0.65
_VOUCHING_LETTERS = 8
_CLOSE_LOOKS = 2


@dataclass(frozen=True)
class Member:
    image_sha256: str
    lines: list[Line]
    unread: bool
    """What was left unread could be anything, so words alone never make such a picture a copy."""
    fingerprint: str
    vector: np.ndarray
    template: str
    template_vector: np.ndarray


class Match(NamedTuple):
    family: int | None
    copy_group: int | None
    originals: list[int]
    """Groups that it adds words to."""
    variants: list[int]
    """Groups that add words to it."""


class Anchor(NamedTuple):
    """The first member of a group or a family, and its cosines with the meme in hand."""

    id: int
    family: int
    image_sha256: str
    lines: list[Line]
    unread: bool
    likeness: float | None
    """Of template vectors. None where another bundle made the anchor's."""
    sameness: float | None
    """Of picture vectors."""


def match(
    member: Member,
    groups: Sequence[Anchor],
    families: Sequence[Anchor],
    least: Thresholds,
    preview_of: Callable[[str], bytes | None],
) -> Match:
    """Both sequences have the likeliest first."""

    def seen(by: Callable[[Seen, Seen], bool], anchor: Anchor) -> bool | None:
        ours, theirs = preview_of(member.image_sha256), preview_of(anchor.image_sha256)
        return by(Seen(ours, member.lines), Seen(theirs, anchor.lines)) if ours and theirs else None

    def same_picture(anchor: Anchor, sure: float) -> bool:
        if (anchor.likeness or 0) >= sure:
            return True
        verdict = seen(show_the_same, anchor)  # None once its preview has expired
        return (anchor.likeness or 1) >= least.family if verdict is None else verdict

    related = [(group, _relation(member, group, least)) for group in groups]
    copies = sorted((g for g, kind in related if kind is Relation.SAME), key=_nearest_then_oldest)
    copy = next((group for group in copies if same_picture(group, _SURE_COPY)), None)
    if copy is None and _has_places(member.lines, member.unread):
        misread = [g for g, kind in related if kind and kind is not Relation.SAME]
        misread = [
            g
            for g in misread
            if are_alike(member.lines, g.lines) and _has_places(g.lines, g.unread)
        ]
        by_sight = (g for g in misread[:_CLOSE_LOOKS] if seen(say_the_same, g))
        copy = next((group for group in by_sight if same_picture(group, _SURE_COPY)), None)
    if copy:
        return Match(copy.family, copy.id, [], [])

    near = (each for each in families if (each.likeness or 0) >= least.family)
    family = next((each.family for each in near if same_picture(each, _SURE_FAMILY)), None)
    adds, drops = (
        [
            group.id
            for group, kind in related
            if kind is wanted and same_picture(group, _SURE_FAMILY)
        ]
        for wanted in (Relation.ADDS_WORDS, Relation.DROPS_WORDS)
    )
    return Match(family, None, adds, drops)


def _relation(member: Member, group: Anchor, least: Thresholds) -> Relation | None:
    """None where too few words vouch for a picture that is not quite the same."""
    kind = relation(member.lines, group.lines)
    wordless = min(len(core_letters(each.lines)) for each in (member, group)) < _VOUCHING_LETTERS
    if kind is Relation.SAME and wordless and (group.sameness or 0) < least.copy_group:
        return None
    if kind is Relation.SAME and (member.unread or group.unread):
        return Relation.ADDS_WORDS if member.unread else Relation.DROPS_WORDS
    return kind


def _nearest_then_oldest(group: Anchor) -> tuple[float, int]:
    """A picture that was split off draws its own re-saves, which are all but equal to it."""
    return -round(group.sameness or 0, 2), group.id


def _has_places(lines: list[Line], unread: bool) -> bool:
    """Whether all that it says has a place in its preview. An animation's words have none."""
    return all(line.box for line in lines) and (not unread or any(not line.text for line in lines))
