"""What the models made of a picture, stored by the file's SHA-256, the reader and the bundle."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields

from sqlalchemy import Connection, Row, select, update

from memesift_models.bundles.manifest import Manifest
from memesift_workers.domain.analyses import Analysis, Membership, NewAnalysis
from memesift_workers.domain.grouping.margins import Line
from memesift_workers.store.bulk import copy
from memesift_workers.store.database import sql
from memesift_workers.store.tables import analyses

_HASHES = """
    SELECT max(id) AS last, string_agg(hash, '') AS hashes,
        string_agg(int8send(id), '') FILTER (WHERE hash IS NOT NULL) AS ids
    FROM (SELECT id, hashes FROM analyses WHERE id > :id ORDER BY id LIMIT :n) AS page
    LEFT JOIN unnest(hashes) AS hash ON true"""
_VECTORS = """
    SELECT id, base_scores, halfvec_send(picture_vector) AS picture,
        halfvec_send(text_vector) AS words
    FROM analyses WHERE id = ANY(:ids) AND base_version = :base"""
_IS_UNNEEDED = """NOT EXISTS (SELECT FROM items WHERE analysis_id = analyses.id)
    AND NOT EXISTS (SELECT FROM post_pictures WHERE analysis_id = analyses.id)
    AND NOT EXISTS (SELECT FROM rulings WHERE analysis_id = analyses.id)"""
_LIKELY_EMPTIED = f"""
    SELECT copy_group AS id, family FROM analyses
    WHERE id = ANY(:ids) AND copy_group IS NOT NULL AND {_IS_UNNEEDED} AND NOT EXISTS (
        SELECT FROM analyses AS other
        WHERE other.copy_group = analyses.copy_group AND other.id <> ALL(:ids)
    )"""
_DELETE_UNNEEDED = f"""
    DELETE FROM analyses
    WHERE image_sha256 IN (SELECT image_sha256 FROM analyses WHERE id = ANY(:ids))
        AND {_IS_UNNEEDED}
    RETURNING image_sha256, copy_group"""


def find(
    connection: Connection, shas: Collection[str], reader: str, model_version: str
) -> dict[str, Analysis]:
    columns = [analyses.c[field.name] for field in fields(Analysis)]
    rows = connection.execute(
        select(analyses.c.image_sha256, *columns).where(
            analyses.c.image_sha256.in_(list(shas)),
            analyses.c.reader == reader,
            analyses.c.model_version == model_version,
        )
    )
    return {sha: Analysis(*values) for sha, *values in rows}


def add(
    connection: Connection,
    new: Mapping[str, NewAnalysis],
    groups: Mapping[str, Membership],
    reader: str,
    manifest: Manifest,
) -> None:
    """Insert analyses, each in its group. A blank picture has none."""
    shared = {"reader": reader, "model_version": manifest.version}
    shared |= {"base_version": manifest.base_version, "template": manifest.template_name}
    shared["fingerprint"] = manifest.encoders.fingerprint
    rows = [
        vars(analysis) | groups.get(sha, Membership())._asdict() | {"image_sha256": sha, **shared}
        for sha, analysis in new.items()
    ]
    copy(connection, analyses, rows)


def memberships(connection: Connection, shas: Collection[str]) -> dict[str, Membership]:
    """Return the group of each file that has been analysed, by any reader and bundle."""
    query = "SELECT image_sha256, copy_group, family FROM analyses WHERE image_sha256 = ANY(:shas)"
    return {sha: Membership(*ids) for sha, *ids in sql(connection, query, shas=list(shas))}


def groups_and_hashes(connection: Connection, ids: Collection[int]) -> Sequence[Row]:
    query = "SELECT id, copy_group, hashes FROM analyses WHERE id = ANY(:ids)"
    return sql(connection, query, ids=list(ids)).all()


def has_other_file(connection: Connection, copy_group: int, sha: str) -> bool:
    query = "SELECT 1 FROM analyses WHERE copy_group = :id AND image_sha256 <> :sha LIMIT 1"
    return sql(connection, query, id=copy_group, sha=sha).first() is not None


def move_file(connection: Connection, sha: str, copy_group: int) -> Sequence[int]:
    """Put every analysis of a file in a copy group, and return their ids."""
    statement = "UPDATE analyses SET copy_group = :id WHERE image_sha256 = :sha RETURNING id"
    return sql(connection, statement, id=copy_group, sha=sha).scalars().all()


def groups_of(connection: Connection, ids: Collection[int]) -> Sequence[int]:
    query = "SELECT DISTINCT copy_group FROM analyses WHERE id = ANY(:ids) AND copy_group > 0"
    return sql(connection, query, ids=list(ids)).scalars().all()


def by_id(connection: Connection, id_: int) -> Row:
    return connection.execute(select(analyses).filter_by(id=id_)).one()


def lines_in_group(connection: Connection, copy_group: int) -> Sequence[Row]:
    query = "SELECT id, image_sha256, lines FROM analyses WHERE copy_group = :id ORDER BY id"
    return sql(connection, query, id=copy_group).all()


def set_lines(connection: Connection, id_: int, lines: Sequence[Line]) -> None:
    connection.execute(update(analyses).filter_by(id=id_).values(lines=lines))


def hashes_after(connection: Connection, id_: int, count: int) -> Row:
    """Return the next analyses' PDQ `hashes` and their `ids`, each packed, and the `last` id."""
    return sql(connection, _HASHES, id=id_, n=count).one()


def vectors(connection: Connection, ids: Collection[int], base_version: str) -> Sequence[Row]:
    """Return the scores and the vectors of those analyses that this network made."""
    return sql(connection, _VECTORS, ids=list(ids), base=base_version).all()


def likely_emptied_groups(connection: Connection, ids: Collection[int]) -> Sequence[Row]:
    """Return the `id` and `family` of each group that deleting these analyses would empty."""
    return sql(connection, _LIKELY_EMPTIED, ids=list(ids)).all()


def delete_unneeded(connection: Connection, ids: Collection[int]) -> Sequence[Row]:
    """Delete those that no post or decision needs, with earlier bundles' analyses of the file."""
    return sql(connection, _DELETE_UNNEEDED, ids=list(ids)).all()
