"""Put a picture in its copy group and its family."""

import hashlib

import numpy as np
from sqlalchemy import Connection, insert, select, text

from memesift_models.captions import letters
from memesift_models.manifest import Manifest
from memesift_workers.store.database import Lock, hold
from memesift_workers.store.tables import INDEXED_WIDTH, copy_groups, families

# A copy may lie nearer to another family than to its original's.
_FAMILIES_SEARCHED = 8


def start_grouping(connection: Connection) -> None:
    """Take turns until the transaction ends, so that copies seen at once make one group."""
    hold(connection, Lock.GROUPING)
    connection.execute(text("SET LOCAL hnsw.iterative_scan = strict_order"))


def place(
    connection: Connection, vector: np.ndarray, words: str, manifest: Manifest
) -> tuple[int, int]:
    """The copy group and the family, which are created where none is near enough.

    Copies have the same letters in `words` and nearly the same picture vector.
    """
    vector = np.pad(vector, (0, INDEXED_WIDTH - len(vector)))
    caption_key = hashlib.sha256(letters(words).encode()).digest()[:16]
    fingerprint = manifest.encoders.fingerprint

    # pgvector's operator gives the inner product negated.
    distance = families.c.vector.max_inner_product(vector).label("distance")
    nearest = connection.execute(
        select(families.c.id, distance)
        .where(families.c.fingerprint == fingerprint)
        .order_by(distance)
        .limit(_FAMILIES_SEARCHED)
    ).all()
    distance = copy_groups.c.vector.max_inner_product(vector).label("distance")
    original = connection.execute(
        select(copy_groups.c.id, copy_groups.c.family, distance)
        .where(copy_groups.c.family.in_([row.id for row in nearest]))
        .where(copy_groups.c.caption_key == caption_key)
        .order_by(distance)
        .limit(1)
    ).first()
    if original and -original.distance >= manifest.thresholds.copy_group:
        return original.id, original.family

    if nearest and -nearest[0].distance >= manifest.thresholds.family:
        family = nearest[0].id
    else:
        new_family = {"fingerprint": fingerprint, "vector": vector}
        family = connection.scalar(insert(families).returning(families.c.id), new_family)
    new_group = {"family": family, "caption_key": caption_key, "vector": vector}
    group = connection.execute(insert(copy_groups).returning(copy_groups.c.id), new_group)
    return group.scalar_one(), family
