"""Store the small pictures that moderators see. A sealed copy group never has any."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection

from memesift_workers.store.database import sql

_UNSEALED = """NOT EXISTS (
    SELECT FROM analyses JOIN sealed_groups USING (copy_group) WHERE analyses.image_sha256 = sha
)"""
_ADD = f"""
    INSERT INTO previews SELECT * FROM unnest(:shas, :jpegs) AS given (sha, jpeg) WHERE {_UNSEALED}
    ORDER BY 1 ON CONFLICT DO NOTHING"""
_READ = f"""
    SELECT jpeg FROM previews, CAST(:sha AS text) AS sha WHERE image_sha256 = sha AND {_UNSEALED}"""
_LACKING = f"""
    SELECT sha FROM unnest(:shas) AS sha
    WHERE NOT EXISTS (SELECT FROM previews WHERE image_sha256 = sha) AND {_UNSEALED}"""
_DROP_UNNEEDED = """
    DELETE FROM previews WHERE image_sha256 = ANY(:shas)
        AND NOT EXISTS (SELECT FROM analyses WHERE image_sha256 = previews.image_sha256)"""
_EXPIRE = """
    DELETE FROM previews WHERE image_sha256 IN (
        SELECT image_sha256 FROM previews WHERE created_at < now() - :days * interval '1 day'
        AND NOT EXISTS (
            SELECT FROM items WHERE items.image_sha256 = previews.image_sha256 AND card IS NOT NULL
        ) AND NOT EXISTS (
            SELECT FROM post_pictures JOIN items ON key = item_key
            WHERE post_pictures.image_sha256 = previews.image_sha256 AND card IS NOT NULL
        ) LIMIT :n
    )"""


def add(connection: Connection, jpegs: Mapping[str, bytes]) -> None:
    """Store previews, given by the SHA-256 of their pictures. Existing previews are kept."""
    if jpegs:
        sql(connection, _ADD, shas=list(jpegs), jpegs=list(jpegs.values()))


def lacking(connection: Connection, shas: Collection[str]) -> set[str]:
    """Return those of the hashes that have no preview, and may have one."""
    return set(sql(connection, _LACKING, shas=list(shas)).scalars()) if shas else set()


def read(connection: Connection, sha: str) -> bytes | None:
    jpeg = sql(connection, _READ, sha=sha).scalar()
    return jpeg and bytes(jpeg)


def drop_unneeded(connection: Connection, shas: Collection[str]) -> None:
    """Delete the previews of those files that no analysis is left of."""
    sql(connection, _DROP_UNNEEDED, shas=list(shas))


def expire(connection: Connection, days: float, limit: int) -> int:
    """Delete some old previews that no card shows, and return their count."""
    return sql(connection, _EXPIRE, days=days, n=limit).rowcount
