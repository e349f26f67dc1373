"""Export the network's parts to ONNX. `graphs` runs this as a program."""

import logging
import sys
import warnings
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from memesift_core.errors import UserError
from memesift_models.bundles.bundle import Bundle
from memesift_models.bundles.manifest import PictureEncoder
from memesift_models.network.network import Network
from memesift_models.network.picture import Siglip, picture_tower
from memesift_models.runtimes import quantise


def export_picture(spec: PictureEncoder, weights: str, folder: Path, int8: bool) -> None:
    """Export the picture tower to `folder`.

    `weights` names a file of tuned weights, or is empty.
    """
    tower = picture_tower(spec).eval()
    if weights:
        nn.ModuleDict({"picture": tower}).load_state_dict(load_file(weights), strict=False)
    reduced = tower if int8 and isinstance(tower, Siglip) else None  # the others stay as they are
    graph = folder / "picture.onnx"
    if reduced:
        quantise.smooth_outliers(reduced)
    _export(tower, graph, (torch.zeros(1, tower.side, tower.side, 3, dtype=torch.uint8),))
    if reduced:
        quantise.to_int8(graph, reduced)
    (folder / "width").write_text(str(tower.width))


def export_trained(bundle: Bundle, folder: Path) -> None:
    """Export a bundle's text tower and heads to `folder`."""
    network = Network.trained(bundle)
    tokens = (torch.ones(1, 8, dtype=torch.int64), torch.ones(1, 8, dtype=torch.int64))
    _export(network.text, folder / "text.onnx", tokens, ({1: "length"}, {1: "length"}))
    vectors = (torch.ones(2, network.picture.width), torch.ones(2, network.text.width))
    _export(network.heads, folder / "heads.onnx", vectors, ({0: "rows"}, {0: "rows"}))


def _export(part: nn.Module, graph: Path, example: tuple[Tensor, ...], shapes: Any = None) -> None:
    torch.onnx.export(
        part, example, graph, dynamic_shapes=shapes, external_data=False, verbose=False
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    kind, target, source, *weights = sys.argv[1:]
    try:
        if kind == "trained":
            export_trained(Bundle.open(Path(source)), Path(target))
        else:
            spec = PictureEncoder.model_validate_json(source)
            export_picture(spec, weights[0], Path(target), kind == "int8")
    except UserError as error:
        sys.exit(str(error))
