"""Bundles in Postgres, and the promotions that say which of them is live."""

from collections.abc import Sequence

from sqlalchemy import Connection, Row

from memesift_models.bundles.bundle import Bundle
from memesift_workers.store.database import sql

_LIVE = "SELECT max(id) FROM promotions WHERE rolled_back_at IS NULL"
_ADD_FILE = """
    INSERT INTO bundle_files VALUES (:sha, :content) ON CONFLICT (sha256) DO UPDATE
    SET content = excluded.content WHERE bundle_files.content <> excluded.content"""
_ADD = """
    INSERT INTO bundles VALUES (:version, :manifest)
    ON CONFLICT (version) DO UPDATE SET manifest = excluded.manifest"""
_PROMOTE = "INSERT INTO promotions (version, alone, promoted_by) VALUES (:version, :alone, :who)"


def add(connection: Connection, bundle: Bundle) -> None:
    """Store a bundle. A file that another bundle has too is stored once."""
    for name, content in bundle.contents().items():
        sql(connection, _ADD_FILE, sha=bundle.checksums[name], content=content)
    manifest = bundle.manifest
    sql(connection, _ADD, version=manifest.version, manifest=manifest.model_dump_json())


def promote(connection: Connection, version: str, who: str, alone: bool = False) -> None:
    sql(connection, _PROMOTE, version=version, alone=alone, who=who)


def roll_back(connection: Connection, promotion_id: int) -> None:
    statement = "UPDATE promotions SET rolled_back_at = clock_timestamp() WHERE id = :id"
    sql(connection, statement, id=promotion_id)


def promotions(connection: Connection, limit: int) -> Sequence[Row]:
    query = "SELECT * FROM promotions ORDER BY id DESC LIMIT :limit"
    return sql(connection, query, limit=limit).all()


def promotion(connection: Connection) -> Row | None:
    """Return the promotion that stands. TorchServe may ask before any worker has made the table."""
    if sql(connection, "SELECT to_regclass('promotions')").scalar() is None:
        return None
    return sql(connection, f"SELECT * FROM promotions WHERE id = ({_LIVE})").first()


def versions(connection: Connection) -> Sequence[Row]:
    return sql(
        connection, "SELECT version, manifest, added_at FROM bundles ORDER BY added_at"
    ).all()


def manifest_text(connection: Connection, version: str) -> str | None:
    return sql(connection, "SELECT manifest FROM bundles WHERE version = :v", v=version).scalar()


def file_content(connection: Connection, sha: str) -> bytes:
    query = "SELECT content FROM bundle_files WHERE sha256 = :sha"
    return sql(connection, query, sha=sha).scalar() or b""
