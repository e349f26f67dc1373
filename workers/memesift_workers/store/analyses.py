"""What the models made of a picture, kept by its bytes, the reader and the bundle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from memesift_models.bundles.manifest import Manifest
from memesift_workers import metrics
from memesift_workers.domain.grouping.margins import Line
from memesift_workers.domain.grouping.matching import Member
from memesift_workers.ingest.group import Place, Placing
from memesift_workers.store.bulk import copy
from memesift_workers.store.database import Lock, lock, sql
from memesift_workers.store.tables import analyses

_PLACES = "SELECT image_sha256, copy_group, family FROM analyses WHERE image_sha256 = ANY(:shas)"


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
    members = {sha: new.member(sha, manifest) for sha, new in fresh.items() if not new.blank}
    jpegs = {sha: new.preview for sha, new in fresh.items()}
    placing = Placing(connection, members, manifest.thresholds, jpegs)
    shared = {"reader": reader, "model_version": manifest.version}
    shared |= {"base_version": manifest.base_version, "template": manifest.template_name}
    shared["fingerprint"] = manifest.encoders.fingerprint

    lock(connection, Lock.GROUPING)
    with metrics.STEP_SECONDS.labels("locked").time():
        # Bytes that were seen under another bundle or reader stay in their group, even a split one.
        earlier = {sha: Place(*own) for sha, *own in sql(connection, _PLACES, shas=list(fresh))}
        places = placing.finish(earlier)
        stored = find(connection, list(earlier), reader, manifest.version) if earlier else {}
        rows = [
            vars(fresh[sha])
            | places.get(sha, Place(None, None))._asdict()
            | {"image_sha256": sha, **shared}
            for sha in fresh
            if sha not in stored
        ]
        copy(connection, analyses, rows)
        # Read back, so that a verdict is spelled the same on a redelivery: jsonb orders its keys.
        return find(connection, list(fresh), reader, manifest.version)
