"""What the models made of a picture, kept by its bytes, the reader and the bundle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from sqlalchemy import Connection, select
from sqlalchemy.dialects.postgresql import insert

from memesift_models.manifest import Manifest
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


@dataclass(frozen=True)
class NewAnalysis(_Scored):
    sketch: np.ndarray | None
    """None for a blank picture, which joins no group."""
    picture_vector: np.ndarray
    text_vector: np.ndarray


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
    rows = []
    for sha, new in fresh.items():
        # What was left unread could be anything, so such a picture is a copy only of its bytes.
        words = sha if new.unread or new.partial else new.caption
        copy_group, family = (
            (None, None)
            if new.sketch is None
            else groups.place(connection, new.sketch, new.picture_vector, words, manifest)
        )
        rows.append(
            {name: value for name, value in vars(new).items() if name in analyses.c}
            | {"image_sha256": sha, "reader": reader, "model_version": manifest.version}
            | {"fingerprint": manifest.encoders.fingerprint}
            | {"copy_group": copy_group, "family": family}
        )
    connection.execute(insert(analyses).on_conflict_do_nothing(), rows)
    return find(connection, list(fresh), reader, manifest.version)
