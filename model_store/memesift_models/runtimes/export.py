"""Export the network's parts to ONNX. `graphs` runs this as a program."""

import logging
import sys
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from memesift_models.bundle import Bundle
from memesift_models.errors import UserError
from memesift_models.manifest import Encoders
from memesift_models.network import Network, PictureTower
from memesift_models.runtimes import quantise


def export_picture(encoders: Encoders, folder: Path, int8: bool) -> None:
    tower = PictureTower(encoders).eval()
    graph = folder / "picture.onnx"
    if int8:
        quantise.even_out(tower)
    _export(tower, graph, (torch.zeros(1, tower.side, tower.side, 3, dtype=torch.uint8),))
    if int8:
        quantise.to_int8(graph, tower)
    (folder / "width").write_text(str(tower.width))


def export_trained(bundle: Bundle, folder: Path) -> None:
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
    kind, source, target = sys.argv[1:]
    try:
        if kind == "trained":
            export_trained(Bundle.open(Path(source)), Path(target))
        else:
            export_picture(Encoders.model_validate_json(source), Path(target), kind == "int8")
    except UserError as error:
        sys.exit(str(error))
