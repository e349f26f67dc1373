"""Store the small pictures that moderators see. A match on a sealed bank never has one."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection

from memesift_workers.store.database import sql

_DROP_UNNEEDED = """
    DELETE FROM previews WHERE image_sha256 = ANY(:shas)
        AND NOT EXISTS (SELECT FROM analyses WHERE image_sha256 = previews.image_sha256)"""
_EXPIRE = """
    DELETE FROM previews WHERE image_sha256 IN (
        SELECT image_sha256 FROM previews WHERE created_at < now() - :days * interval '1 day'
        AND NOT EXISTS (
            SELECT FROM items WHERE items.image_sha256 = previews.image_sha256 AND card IS NOT NULL
        ) LIMIT :n
    )"""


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


def drop_unneeded(connection: Connection, shas: Collection[str]) -> None:
    """Delete the previews of those files that no analysis is left of."""
    sql(connection, _DROP_UNNEEDED, shas=list(shas))


def expire(connection: Connection, days: float, limit: int) -> int:
    """Delete some old previews that no card shows, and return their count."""
    return sql(connection, _EXPIRE, days=days, n=limit).rowcount
