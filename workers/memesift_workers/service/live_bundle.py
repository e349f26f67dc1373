"""Find the bundle that is live, and fetch it from the store."""

import hashlib
from functools import partial
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import Connection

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
from memesift_workers.store import bundles


def find_live(connection: Connection, configured: ServingConfig) -> ServingConfig:
    """Return what should be served: the promoted bundle, or else the configured one.

    A bundle that the settings name gives way only to retrainings of itself. Raises `UserError`.
    """
    if (promotion := bundles.promotion(connection)) is None:
        return configured
    promoted = fetch_bundle(connection, promotion.version)
    if is_overruled(promoted.manifest, configured):
        return configured
    return ServingConfig(promoted, promotion.alone)


def is_overruled(promoted: Manifest, configured: ServingConfig) -> bool:
    named = configured.bundle
    return named.folder != DEFAULT_BUNDLE and promoted.base != named.manifest.base_version


def fetch_bundle(connection: Connection, version: str) -> Bundle:
    """Open a stored bundle from the cache. Raises `UserError` if it is missing or damaged."""
    if (text := bundles.manifest_text(connection, version)) is None:
        raise UserError(f"The store has no bundle {version}. `memesift models list` names them.")
    try:
        manifest = Manifest.model_validate_json(text)
    except ValidationError:
        raise UserError(f"The stored bundle {version} has a damaged manifest.") from None

    def download(sha: str, folder: Path) -> None:
        content = bundles.file_content(connection, sha)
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
