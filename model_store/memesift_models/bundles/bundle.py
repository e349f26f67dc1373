"""Open and write bundles, and choose which of them are served."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from safetensors.numpy import load_file

from memesift_core.errors import UserError, first_problem
from memesift_core.settings import Settings
from memesift_models.bundles.adjustments import Adjustments
from memesift_models.bundles.card import model_card
from memesift_models.bundles.manifest import RISKS, Head, Manifest

DEFAULT_BUNDLE = Path(__file__).parents[1] / "default_bundle"
MANIFEST_FILE = "manifest.json"
WEIGHTS_FILE = "weights.safetensors"
CARD_FILE = "CARD.md"
ADJUSTMENTS_FILE = "adjustments.safetensors"
REGRESSION_FILE = "regression.safetensors"


@dataclass(frozen=True)
class Bundle:
    """A folder with a manifest and the weights that a recipe trained."""

    folder: Path
    manifest: Manifest

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS_FILE

    @property
    def adjustments(self) -> Adjustments:
        retrained = ADJUSTMENTS_FILE in self.manifest.files
        return load_file(self.folder / ADJUSTMENTS_FILE) if retrained else {}

    @property
    def checksums(self) -> dict[str, str]:
        return {WEIGHTS_FILE: self.manifest.weights_sha256, **self.manifest.files}

    def contents(self) -> dict[str, bytes]:
        """Read every file that the manifest has a checksum for."""
        return {name: (self.folder / name).read_bytes() for name in self.checksums}

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        """Open a bundle and verify its checksums.

        Raises `UserError` if it is missing or damaged.
        """
        try:
            bundle = cls(
                folder, Manifest.model_validate_json((folder / MANIFEST_FILE).read_bytes())
            )
            for name, content in bundle.contents().items():
                if hashlib.sha256(content).hexdigest() != bundle.checksums[name]:
                    raise UserError(f"{folder / name} is damaged: its checksum has changed.")
        except OSError as error:
            raise UserError(f"{folder} is not a bundle: cannot read {error.filename}.") from None
        except ValidationError as error:
            raise UserError(f"{folder / MANIFEST_FILE}: {first_problem(error)}") from None
        return bundle


@dataclass(frozen=True)
class ServingConfig:
    """The bundle to serve. Unless it has every risk, the default bundle is served with it."""

    bundle: Bundle
    alone: bool = False
    """Whether to serve the bundle alone even if it lacks risks, which then go unjudged."""

    @classmethod
    def open(cls, folder: Path | None, alone: bool) -> "ServingConfig":
        """Open the bundle in `folder`, or the default one. Raises `UserError` if it is damaged."""
        return cls(Bundle.open(folder or DEFAULT_BUNDLE), alone)

    @classmethod
    def from_settings(cls, settings: Settings) -> "ServingConfig":
        """Open the bundle that the settings name. It is served until another is promoted."""
        return cls.open(settings.bundle, settings.bundle_alone)

    def bundles(self) -> list[Bundle]:
        """Return the bundles to load. The first supplies the vectors."""
        complete = set(RISKS) <= {head.name for head in self.bundle.manifest.heads}
        return (
            [self.bundle] if self.alone or complete else [Bundle.open(DEFAULT_BUNDLE), self.bundle]
        )

    def heads(self) -> list[Head]:
        """Return the heads that are served. Of two with one name, the later bundle's wins."""
        by_name = {head.name: head for bundle in self.bundles() for head in bundle.manifest.heads}
        return list(by_name.values())


def write_bundle(folder: Path, files: dict[str, bytes], fields: dict[str, Any]) -> Bundle:
    """Write a bundle and its model card to `folder`. Raises `UserError` if it cannot.

    `fields` are the manifest's. The version and checksums are computed here, from the content.
    """
    sums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    computed = {"version": "", "format": 2, "weights_sha256": sums.pop(WEIGHTS_FILE), "files": sums}
    manifest = Manifest.model_validate(fields | computed)
    content = hashlib.sha256(manifest.model_dump_json().encode()).hexdigest()[:12]
    manifest = manifest.model_copy(update={"version": f"{manifest.recipe}-{content}"})
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            (folder / name).write_bytes(data)
        (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")
        (folder / CARD_FILE).write_text(model_card(manifest), "utf-8")
    except OSError as error:
        raise UserError(f"Cannot write the bundle to {folder}: {error.strerror}.") from None
    return Bundle(folder, manifest)
