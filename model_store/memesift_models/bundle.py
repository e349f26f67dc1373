"""A bundle on disk: a manifest, and the weights that we trained."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from memesift_models.errors import UserError, first_problem
from memesift_models.manifest import Manifest

DEFAULT_BUNDLE = Path(__file__).parent / "default_bundle"
MANIFEST_FILE = "manifest.json"
WEIGHTS_FILE = "weights.safetensors"


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS_FILE

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        """Raises `UserError` for a bundle that is missing or damaged."""
        try:
            manifest = Manifest.model_validate_json((folder / MANIFEST_FILE).read_bytes())
            digest = hashlib.sha256((folder / WEIGHTS_FILE).read_bytes()).hexdigest()
        except OSError as error:
            raise UserError(f"{folder} is not a bundle: cannot read {error.filename}.") from None
        except ValidationError as error:
            raise UserError(f"{folder / MANIFEST_FILE}: {first_problem(error)}") from None
        if digest != manifest.weights_sha256:
            raise UserError(f"{folder / WEIGHTS_FILE} is damaged: its checksum has changed.")
        return cls(folder, manifest)
