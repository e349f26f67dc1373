"""Store the small pictures that moderators see. A match on a sealed bank never has one."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection

from memesift_workers.store.database import sql


def add(connection: Connection, jpegs: Mapping[str, bytes]) -> None:
    """Store previews, given by the SHA-256 of their pictures. Existing previews are kept."""
    if jpegs:
        sql(
            connection,
            """INSERT INTO previews SELECT * FROM unnest(:shas, :jpegs) ORDER BY 1
            ON CONFLICT DO NOTHING""",
            shas=list(jpegs),
            jpegs=list(jpegs.values()),
        )


def lacking(connection: Connection, shas: Collection[str]) -> set[str]:
    """Return those of the hashes that have no preview."""
    held = "SELECT image_sha256 FROM previews WHERE image_sha256 = ANY(:shas)"
    return set(shas) - set(sql(connection, held, shas=list(shas)).scalars()) if shas else set()


def read(connection: Connection, sha: str) -> bytes | None:
    jpeg = sql(connection, "SELECT jpeg FROM previews WHERE image_sha256 = :sha", sha=sha).scalar()
    return jpeg and bytes(jpeg)


def drop(connection: Connection, shas: Collection[str]) -> None:
    if shas:
        sql(connection, "DELETE FROM previews WHERE image_sha256 = ANY(:shas)", shas=list(shas))
