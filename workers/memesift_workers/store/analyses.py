"""What the models made of a picture, kept by its bytes, the reader and the bundle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from sqlalchemy import Connection, select
from sqlalchemy.dialects.postgresql import insert

from memesift_models.manifest import Manifest
from memesift_workers.grouping.margins import Line
from memesift_workers.grouping.matching import Member
from memesift_workers.store import groups
from memesift_workers.store.database import Lock, hold
from memesift_workers.store.tables import analyses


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


@dataclass(frozen=True)
class NewAnalysis(_Scored):
    hashes: list[bytes]
    lines: list[Line]
    blank: bool
    """Such a picture joins no group."""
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
    id: int
    model_version: str
    copy_group: int | None
    family: int | None


def find(
    connection: Connection, shas: Sequence[str], reader: str, model_version: str
) -> dict[str, Analysis]:
    columns = [analyses.c[field.name] for field in fields(Analysis)]
    rows = connection.execute(
        select(analyses.c.image_sha256, *columns).where(
            analyses.c.image_sha256.in_(shas),
            analyses.c.reader == reader,
            analyses.c.model_version == model_version,
        )
    )
    return {sha: Analysis(*values) for sha, *values in rows}


def add(
    connection: Connection, fresh: Mapping[str, NewAnalysis], reader: str, manifest: Manifest
) -> dict[str, Analysis]:
    """Group and store them. Where another worker was first, its analysis stands."""
    hold(connection, Lock.GROUPING)
    # Bytes that were seen under another bundle or reader stay in their group, even a split one.
    earlier = select(analyses.c.image_sha256, analyses.c.copy_group, analyses.c.family)
    placed = {
        sha: tuple(place)
        for sha, *place in connection.execute(earlier.where(analyses.c.image_sha256.in_(fresh)))
    }
    shared = {"reader": reader, "model_version": manifest.version}
    shared |= {"base_version": manifest.base_version, "template": manifest.template_name}
    rows, jpegs = [], {sha: new.preview for sha, new in fresh.items()}
    for sha, new in fresh.items():
        copy_group, family = placed.get(sha, (None, None))
        if copy_group:
            groups.adopt(connection, new.member(sha, manifest), copy_group)
        elif not new.blank:
            copy_group, family = groups.place(
                connection, new.member(sha, manifest), manifest, jpegs
            )
        rows.append(
            {name: value for name, value in vars(new).items() if name in analyses.c}
            | shared
            | {"image_sha256": sha, "fingerprint": manifest.encoders.fingerprint}
            | {"copy_group": copy_group, "family": family}
        )
    connection.execute(insert(analyses).on_conflict_do_nothing(), rows)
    return find(connection, list(fresh), reader, manifest.version)
