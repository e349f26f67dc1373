"""List the bundles that can be served, make one live, and roll it back."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from pydantic import ValidationError
from sqlalchemy import Connection

from memesift_core.errors import UserError
from memesift_models.bundles.bundle import ServingConfig
from memesift_models.bundles.manifest import Manifest
from memesift_workers.service.live_bundle import find_live, is_overruled
from memesift_workers.store import bundles, changes
from memesift_workers.store.locks import Lock, lock


class Known(NamedTuple):
    """A bundle, as its manifest describes it. `added_at` is None unless it is in the store."""

    manifest: Manifest
    added_at: datetime | None
    is_live: bool


def known_bundles(connection: Connection, configured: ServingConfig) -> list[Known]:
    """List the stored bundles, newest first, and the configured one. No weights are read."""
    own = configured.bundle.manifest
    found: dict[str, tuple[Manifest, datetime | None]] = {own.version: (own, None)}
    for row in bundles.versions(connection):
        with suppress(ValidationError):
            found[row.version] = Manifest.model_validate_json(row.manifest), row.added_at
    live = standing.version if (standing := bundles.promotion(connection)) else own.version
    if live in found and is_overruled(found[live][0], configured):
        live = own.version
    return [Known(*each, version == live) for version, each in reversed(found.items())]


def make_live(
    connection: Connection, config: ServingConfig, configured: ServingConfig, who: str
) -> None:
    """Store a bundle and promote it, unless that very promotion stands.

    Raises `UserError` if the settings would overrule it.
    """
    lock(connection, Lock.ADMINISTERING)
    version, standing = config.bundle.manifest.version, bundles.promotion(connection)
    bundles.add(connection, config.bundle)
    if not standing or (standing.version, standing.alone) != (version, config.alone):
        promote(connection, version, who, config.alone)
    if find_live(connection, configured).bundle.manifest != config.bundle.manifest:
        raise UserError("MEMESIFT_BUNDLE names another bundle. Unset it, and restart serve.")


def promote(connection: Connection, version: str, who: str, alone: bool) -> None:
    """Promote a stored bundle, and record the change."""
    bundles.promote(connection, version, who, alone)
    changes.record(connection, who, "models", f"Made the bundle {version} live{' alone' * alone}.")


def roll_back(connection: Connection, who: str, seen: int | None = None) -> None:
    """Take back the promotion that stands. Raises `UserError` if none does.

    `seen` is the id of the promotion that the caller saw, and any other one is left alone.
    """
    lock(connection, Lock.ADMINISTERING)
    standing = bundles.promotion(connection)
    if seen is not None and seen != (standing and standing.id):
        raise UserError("The live bundle has changed since this page was opened. Reload it.")
    if standing is None:
        raise UserError("No bundle has been promoted, so there is nothing to roll back.")
    bundles.roll_back(connection, standing.id)
    changes.record(connection, who, "models", f"Rolled back the bundle {standing.version}.")
