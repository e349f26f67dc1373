"""Find a bundle's ONNX graphs in the cache, exporting them the first time."""

import hashlib
import subprocess
import sys
from pathlib import Path

from safetensors import safe_open

from memesift_core.cache import cached
from memesift_core.errors import UserError
from memesift_core.hardware import Precision
from memesift_models.bundles.bundle import Bundle
from memesift_models.bundles.manifest import PictureEncoder
from memesift_models.bundles.pins import pin_of

# Raise it when a change to the network or the export outdates cached graphs.
_REVISION = 3


def picture_of(bundle: Bundle) -> tuple[PictureEncoder, Path | None]:
    """Return a bundle's picture encoder, and its weights' file if training changed that encoder."""
    with safe_open(bundle.weights, "numpy") as file:
        tuned = any(name.startswith("picture.") for name in file.keys())  # noqa: SIM118
    return bundle.manifest.encoders.picture_part(), bundle.weights if tuned else None


def picture_graph(
    spec: PictureEncoder, weights: Path | None, precision: Precision
) -> tuple[Path, int]:
    """Return the picture tower's graph, and the width of its rows."""
    kind, key = "int8" if precision == "int8" else "float", hashlib.sha256()
    if weights:
        with safe_open(weights, "numpy") as file:
            for name in sorted(n for n in file.keys() if n.startswith("picture.")):  # noqa: SIM118
                key.update(file.get_tensor(name).tobytes())
    pin = pin_of(spec.picture, spec.picture_pin)  # a default pin gives one graph, stated or not
    source = spec.model_copy(update={"picture_pin": pin}).model_dump_json()
    folder = _exported(kind, [source, str(weights or "")], source + key.hexdigest())
    return folder / "picture.onnx", int((folder / "width").read_text())


def trained_graphs(bundle: Bundle) -> tuple[Path, Path]:
    """Return the graphs of a bundle's text tower and of its heads."""
    folder = _exported("trained", [str(bundle.folder)], bundle.manifest.network_key)
    return folder / "text.onnx", folder / "heads.onnx"


def _exported(kind: str, source: list[str], key: str) -> Path:
    def export(folder: Path) -> None:
        print(f"Preparing the models for this processor ({kind}), once...", file=sys.stderr)
        # In a process of its own, so that the gigabytes it needs are given back.
        command = [sys.executable, "-m", "memesift_models.runtimes.export", kind, folder, *source]
        if subprocess.run(command, stdout=sys.stderr.fileno(), check=False).returncode:  # type: ignore[arg-type]
            raise UserError("Could not prepare the models: the cause is printed above.")

    digest = hashlib.sha256(f"{_REVISION} {key}".encode()).hexdigest()[:16]
    return cached(f"graphs/{kind}-{digest}", export)
