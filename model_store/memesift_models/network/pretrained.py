"""Load base encoders from the hub or a folder, and hold them to their pins."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.utils import SAFE_WEIGHTS_INDEX_NAME, SAFE_WEIGHTS_NAME, cached_file

from memesift_core.errors import UserError
from memesift_models.bundles.pins import Pin, pin_of, revision_of


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Keep transformers quiet while it loads `name`, and turn its failures into `UserError`."""
    transformers.logging.set_verbosity_error()  # it lists every weight of the unused towers
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(f"Cannot load the encoder {name}: {str(error).splitlines()[0]}") from None


def model_type(name: str, pin: Pin | None = None) -> str:
    """Return an encoder's architecture, as its config names it, or "timm"."""
    with loading(name):
        config, _ = transformers.PreTrainedConfig.get_config_dict(
            name, revision=revision_of(name, pin)
        )
    if not config:
        raise UserError(f"Cannot load the encoder {name}: it has no config.json.")
    return "timm" if "pretrained_cfg" in config else config.get("model_type", "nameless")


def pretrained(kind: Any, name: str, pin: Pin | None = None, **options: Any) -> Any:
    """Load an encoder. Raises `UserError` if it cannot, or if it differs from its pin."""
    revision = verified_revision(name, pin)
    with loading(name):
        return kind.from_pretrained(
            name, revision=revision, dtype=torch.float32, use_safetensors=True, **options
        )


def verified_revision(name: str, stated: Pin | None) -> str | None:
    """Return the revision to load. Raises `UserError` if its weights are not the pinned ones."""
    if (pin := pin_of(name, stated)) is None:
        return None
    if (found := current_pin(name, pin.revision).sha256) != pin.sha256:
        raise UserError(
            f"The encoder {name} has other weights than the pinned ones: their SHA-256 is "
            f"{found}, not {pin.sha256}. Restore them, or train a new bundle."
        )
    return pin.revision


def current_pin(name: str, revision: str | None = None) -> Pin:
    """Hash an encoder's weights, downloading them if need be. Raises `UserError` if it cannot."""
    checksum = hashlib.sha256()
    with loading(name):
        files = _weight_files(name, revision)
        for file in files:
            with file.open("rb") as opened:
                hashlib.file_digest(opened, lambda: checksum)
    # The hub's cache keeps each file in a folder that is named for its commit.
    commit = None if Path(name).is_dir() else files[0].parent.name
    return Pin(revision=commit, sha256=checksum.hexdigest())


def _weight_files(name: str, revision: str | None) -> list[Path]:
    def fetch(file: str) -> Path:
        return Path(cached_file(name, file, revision=revision) or Path(name, file))

    try:
        if (whole := fetch(SAFE_WEIGHTS_NAME)).is_file():
            return [whole]
        raise FileNotFoundError(f"it has no {SAFE_WEIGHTS_NAME}.")
    except OSError as error:
        try:
            index = json.loads(fetch(SAFE_WEIGHTS_INDEX_NAME).read_bytes())
        except OSError:
            raise error from None
    return [fetch(shard) for shard in sorted(set(index["weight_map"].values()))]
