"""Find a bundle's ONNX graphs in the cache, exporting them the first time."""

import hashlib
import subprocess
import sys
from pathlib import Path

from memesift_models.bundle import Bundle
from memesift_models.cache import cached
from memesift_models.errors import UserError
from memesift_models.manifest import Encoders
from memesift_models.runtimes.hardware import Precision

# Raise it when a change to the network or the export outdates cached graphs.
_REVISION = 1


def picture_graph(encoders: Encoders, precision: Precision) -> tuple[Path, int]:
    """The picture tower's graph, and the width of its vectors."""
    kind = "int8" if precision == "int8" else "float"
    folder = _exported(kind, encoders.model_dump_json(), key=encoders.fingerprint)
    return folder / "picture.onnx", int((folder / "width").read_text())


def trained_graphs(bundle: Bundle) -> tuple[Path, Path]:
    """The text tower's graph and the heads'."""
    folder = _exported("trained", str(bundle.folder), key=bundle.manifest.model_dump_json())
    return folder / "text.onnx", folder / "heads.onnx"


def _exported(kind: str, source: str, key: str) -> Path:
    def export(folder: Path) -> None:
        print(f"Preparing the models for this processor ({kind}), once...", file=sys.stderr)
        # In a process of its own, so that the gigabytes it needs are given back.
        command = [sys.executable, "-m", "memesift_models.runtimes.export", kind, source, folder]
        if subprocess.run(command, stdout=sys.stderr.fileno(), check=False).returncode:  # type: ignore[arg-type]
            raise UserError("Could not prepare the models: the cause is printed above.")

    digest = hashlib.sha256(f"{_REVISION} {key}".encode()).hexdigest()[:16]
    return cached(f"graphs/{kind}-{digest}", export)
