"""Bundles in Postgres, and which of them is live."""

import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import Connection, Row

from memesift_core.cache import cached
from memesift_core.errors import UserError
from memesift_models.bundles.bundle import (
    DEFAULT_BUNDLE,
    MANIFEST_FILE,
    WEIGHTS_FILE,
    Bundle,
    ServingConfig,
)
from memesift_models.bundles.manifest import Manifest
from memesift_workers.store.database import sql

_LIVE = "SELECT max(id) FROM promotions WHERE rolled_back_at IS NULL"


def add(connection: Connection, bundle: Bundle) -> None:
    """A file that another bundle has too is stored once."""
    for name, content in bundle.contents().items():
        sql(
            connection,
            """INSERT INTO bundle_files VALUES (:sha, :content) ON CONFLICT (sha256) DO UPDATE
            SET content = excluded.content WHERE bundle_files.content <> excluded.content""",
            sha=bundle.checksums[name],
            content=content,
        )
    sql(
        connection,
        """INSERT INTO bundles VALUES (:version, :manifest)
        ON CONFLICT (version) DO UPDATE SET manifest = excluded.manifest""",
        version=bundle.manifest.version,
        manifest=bundle.manifest.model_dump_json(),
    )


def promote(connection: Connection, version: str, who: str, alone: bool = False) -> None:
    statement = (
        "INSERT INTO promotions (version, alone, promoted_by) VALUES (:version, :alone, :who)"
    )
    sql(connection, statement, version=version, alone=alone, who=who)


def roll_back(connection: Connection) -> None:
    statement = f"UPDATE promotions SET rolled_back_at = clock_timestamp() WHERE id = ({_LIVE})"
    if not sql(connection, statement).rowcount:
        raise UserError("No bundle has been promoted, so there is nothing to roll back.")


def promotion(connection: Connection) -> Row | None:
    """The one that stands. A server may ask before any worker has made the table."""
    if sql(connection, "SELECT to_regclass('promotions')").scalar() is None:
        return None
    return sql(connection, f"SELECT * FROM promotions WHERE id = ({_LIVE})").first()


def live(connection: Connection, configured: ServingConfig) -> ServingConfig:
    """A bundle that the settings name gives way only to retrainings of itself.

    Raises `UserError`.
    """
    if (standing := promotion(connection)) is None:
        return configured
    promoted, own = fetch(connection, standing.version), configured.bundle
    if own.folder != DEFAULT_BUNDLE and promoted.manifest.base != own.manifest.base_version:
        return configured
    return ServingConfig(promoted, standing.alone)


def versions(connection: Connection) -> Sequence[Row]:
    return sql(
        connection, "SELECT version, manifest, added_at FROM bundles ORDER BY added_at"
    ).all()


def fetch(connection: Connection, version: str) -> Bundle:
    """As a folder in the cache. Raises `UserError` for one that is missing or damaged."""
    text = sql(connection, "SELECT manifest FROM bundles WHERE version = :v", v=version).scalar()
    if text is None:
        raise UserError(f"The store has no bundle {version}. `memesift models list` names them.")
    try:
        manifest = Manifest.model_validate_json(text)
    except ValidationError:
        raise UserError(f"The stored bundle {version} has a damaged manifest.") from None

    def download(sha: str, folder: Path) -> None:
        query = "SELECT content FROM bundle_files WHERE sha256 = :sha"
        content = sql(connection, query, sha=sha).scalar() or b""
        if hashlib.sha256(content).hexdigest() != sha:
            raise UserError(f"The stored bundle {version} is damaged: a checksum has changed.")
        (folder / "content").write_bytes(content)

    def assemble(folder: Path) -> None:
        for name, sha in {WEIGHTS_FILE: manifest.weights_sha256, **manifest.files}.items():
            shared = cached(f"bundle-files/{_digest(sha)}", partial(download, sha))
            (folder / name).symlink_to(shared / "content")
        (folder / MANIFEST_FILE).write_text(text, "utf-8")

    return Bundle.open(cached(f"bundles/{_digest(text)}", assemble))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
