"""What the reader and the models make of one picture, whichever posts show it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from memesift_models.bundles.manifest import Manifest
from memesift_workers.domain.grouping.margins import Line
from memesift_workers.domain.grouping.matching import Member


class Membership(NamedTuple):
    """The copy group and the family that a picture belongs to."""

    copy_group: int | None = None
    family: int | None = None


@dataclass(frozen=True)
class _Scored:
    caption: str
    unread_lines: int
    unread: bool
    partial: bool
    labels: dict[str, Any]
    risk: dict[str, float]
    margin: str
    margin_risk: dict[str, float]
    qr: list[str]


@dataclass(frozen=True)
class NewAnalysis(_Scored):
    """An analysis that is not yet grouped or stored."""

    hashes: list[bytes]
    lines: list[Line]
    blank: bool
    """A blank picture joins no group."""
    picture_vector: np.ndarray
    text_vector: np.ndarray
    template_vector: np.ndarray
    base_scores: list[float]
    preview: bytes

    def member(self, sha: str, manifest: Manifest) -> Member:
        vector = (manifest.encoders.fingerprint, self.picture_vector)
        template = (manifest.template_name, self.template_vector)
        return Member(sha, self.lines, self.unread or self.partial, *vector, *template)


@dataclass(frozen=True)
class Analysis(_Scored):
    """The part of a stored analysis that a verdict needs."""

    id: int
    model_version: str
    copy_group: int | None
    family: int | None
