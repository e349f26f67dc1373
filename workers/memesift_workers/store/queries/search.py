"""Find memes by a picture or by a description. A copy group is one hit."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, Row

from memesift_models.bundles.manifest import Manifest
from memesift_workers.domain.grouping.matching import Match
from memesift_workers.store import variants
from memesift_workers.store.bulk import as_text
from memesift_workers.store.database import sql
from memesift_workers.store.queries.tiles import TILE_COLUMNS, one_post_showing

# Groups outlive their posts, so ask for spares.
_SPARE = 4
_HITS = f"""
    SELECT {TILE_COLUMNS}, found.score, found.kind, found.copy_group AS found_group,
        coalesce(size, 0) AS size, flagged
    FROM unnest(CAST(:groups AS bigint[]), CAST(:scores AS float[]), CAST(:kinds AS text[]))
        WITH ORDINALITY AS found (copy_group, score, kind, place)
    {one_post_showing("copy_group = found.copy_group AND origin = ANY(:origins)")}
    LEFT JOIN group_counts ON group_counts.copy_group = found.copy_group
    ORDER BY place LIMIT :limit"""
_NEAREST = """
    SELECT id, -(vector <#> CAST(:vector AS halfvec)) AS score FROM copy_groups
    WHERE fingerprint = :fingerprint AND {} ORDER BY vector <#> CAST(:vector AS halfvec)
        LIMIT :limit"""
_NEWEST_OF_FAMILY = (
    "id IN (SELECT id FROM copy_groups WHERE family = :family ORDER BY id DESC LIMIT 5000)"
)

_Found = dict[int, tuple[float | None, str]]


def by_match(
    connection: Connection,
    match: Match,
    vector: np.ndarray,
    manifest: Manifest,
    limit: int,
    scanned: bool,
) -> Sequence[Row]:
    """Find a picture's copies, then its variants, and then the other memes on its template."""
    copy_group, family = match.copy_group, match.family
    found: _Found = {copy_group: (None, "copy")} if copy_group else {}
    for each in match.originals + match.variants + variants.linked_with(connection, copy_group):
        found.setdefault(each, (None, "variant"))
    near = _nearest(connection, _NEWEST_OF_FAMILY, vector, manifest, limit, family)
    for each, score in near:
        found.setdefault(each, (score, "family"))
    return _hits(connection, found, limit, scanned)


def by_description(
    connection: Connection, vector: np.ndarray, manifest: Manifest, limit: int, scanned: bool
) -> Sequence[Row]:
    """Find the pictures nearest to a description.

    It is exact, so its time grows with the number of groups.
    """
    near = _nearest(connection, "true", vector, manifest, limit)
    return _hits(connection, {id_: (score, "description") for id_, score in near}, limit, scanned)


def relatives(connection: Connection, copy_group: int, family: int, limit: int) -> Sequence[Row]:
    found: _Found = dict.fromkeys(
        variants.linked_with(connection, copy_group)[:limit], (None, "variant")
    )
    others = (
        "SELECT id FROM copy_groups WHERE family = :family AND id <> :id ORDER BY id DESC LIMIT :n"
    )
    for each in sql(connection, others, family=family, id=copy_group, n=limit * _SPARE).scalars():
        found.setdefault(each, (None, "family"))
    return _hits(connection, found, limit, False)


def _nearest(
    connection: Connection,
    among: str,
    vector: np.ndarray,
    manifest: Manifest,
    limit: int,
    family: int | None = None,
) -> Sequence[Row]:
    values = {"vector": as_text(vector), "fingerprint": manifest.encoders.fingerprint}
    return sql(
        connection, _NEAREST.format(among), **values, family=family, limit=limit * _SPARE
    ).all()


def _hits(connection: Connection, found: _Found, limit: int, scanned: bool) -> Sequence[Row]:
    scores, kinds = ([each[n] for each in found.values()] for n in (0, 1))
    origins = ["stream", "scan"] if scanned else ["stream"]
    values = {"groups": list(found), "scores": scores, "kinds": kinds, "origins": origins}
    return sql(connection, _HITS, **values, limit=limit).all()
