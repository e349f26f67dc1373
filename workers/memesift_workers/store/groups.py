"""Put a picture in its copy group and its family."""

import hashlib

import numpy as np
from sqlalchemy import Connection, insert, select

from memesift_models.captions import letters
from memesift_models.manifest import Manifest
from memesift_workers.store.tables import copy_groups, families

# A copy may lie a little further from its family's first picture than its original does.
_FAMILIES_SEARCHED = 8
_FAMILY_SLACK = 0.15


def place(
    connection: Connection, sketch: np.ndarray, vector: np.ndarray, words: str, manifest: Manifest
) -> tuple[int, int]:
    """The copy group and the family, which are created where none is near enough.

    A family's pictures have like sketches. Copies also have the same letters in `words`, and
    nearly the same picture vector. Hold `Lock.GROUPING`, so that copies seen at once meet.
    """
    least = manifest.thresholds
    copy = {
        "caption_key": hashlib.sha256(letters(words).encode()).digest()[:16],
        "fingerprint": manifest.encoders.fingerprint,
    }
    # pgvector's operator gives the inner product negated.
    distance = families.c.sketch.max_inner_product(sketch).label("distance")
    nearest = select(families.c.id, distance).order_by(distance).limit(_FAMILIES_SEARCHED)
    likeness = {row.id: -row.distance for row in connection.execute(nearest)}

    if near := [id_ for id_, value in likeness.items() if value >= least.family - _FAMILY_SLACK]:
        distance = copy_groups.c.vector.max_inner_product(vector).label("distance")
        original = connection.execute(
            select(copy_groups.c.id, copy_groups.c.family, distance)
            .filter_by(**copy)
            .where(copy_groups.c.family.in_(near))
            .order_by(distance)
            .limit(1)
        ).first()
        if original and -original.distance >= least.copy_group:
            return original.id, original.family

    if near and likeness[near[0]] >= least.family:
        family = near[0]
    else:
        family = connection.scalar(insert(families).returning(families.c.id), {"sketch": sketch})
    new_group = copy | {"family": family, "vector": vector}
    group = connection.execute(insert(copy_groups).returning(copy_groups.c.id), new_group)
    return group.scalar_one(), family
