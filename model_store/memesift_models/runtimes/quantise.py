"""Quantise the picture tower to int8, for processors without bf16."""

from functools import partial
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn
from torch.nn import functional

from memesift_models.network.picture import Siglip

_EXACT_LAYERS = 2


@torch.no_grad()
def smooth_outliers(tower: Siglip) -> None:
    """Move scale from outlying channels into the weights that read them (SmoothQuant).

    The tower computes the same function, and its activations survive eight bits. The outliers
    belong to the weights more than to any picture, so noise at several scales finds them.
    """
    links: list[tuple[nn.Module, list[nn.Linear]]] = []
    for layer in tower.encoder.encoder.layers:
        attention = layer.self_attn
        links += [
            (layer.layer_norm1, [attention.q_proj, attention.k_proj, attention.v_proj]),
            (attention.v_proj, [attention.out_proj]),
            (layer.layer_norm2, [layer.mlp.fc1]),
        ]
    peaks: dict[int, Tensor] = {}

    def watch(link: int, _: nn.Module, inputs: tuple[Tensor]) -> None:
        peaks[link] = inputs[0].abs().amax((0, 1))

    hooks = [
        readers[0].register_forward_pre_hook(partial(watch, link))
        for link, (_, readers) in enumerate(links)
    ]
    tower(_noise(tower.side))
    for hook in hooks:
        hook.remove()
    for link, (writer, readers) in enumerate(links):
        weight_peaks = torch.cat([reader.weight for reader in readers]).abs().amax(0)
        scale = (peaks[link] / weight_peaks.clamp(min=1e-5)).sqrt().clamp(min=1e-3)
        for parameter in writer.parameters():
            parameter.transpose(0, -1).div_(scale)
        for reader in readers:
            reader.weight.mul_(scale)


def to_int8(graph: Path, tower: Siglip) -> None:
    """Quantise the tower's exported graph in place.

    The first layers, each `fc2` and the pooling head stay in fp32, as int8 hurts most there.
    """
    config = tower.encoder.config
    model = onnx.load(graph)
    del model.graph.value_info[:]
    rows = {weight.name: weight.dims[0] for weight in model.graph.initializer if weight.dims}
    products = [n for n in model.graph.node if n.op_type == "MatMul" and n.input[1] in rows]
    in_layers = products[6 * _EXACT_LAYERS : 6 * config.num_hidden_layers]  # six to a layer
    quantize_dynamic(
        model,
        graph,
        op_types_to_quantize=["MatMul"],
        nodes_to_quantize=[n.name for n in in_layers if rows[n.input[1]] == config.hidden_size],
        per_channel=True,
        reduce_range=True,  # without VNNI, sums of full eight-bit products overflow
        weight_type=QuantType.QInt8,
    )


def _noise(side: int) -> Tensor:
    random = torch.Generator().manual_seed(0)
    grids = (torch.rand(2, 3, size, size, generator=random) for size in (2, 5, 13, 34, 89))
    frames = [
        functional.interpolate(grid, side, mode=mode)
        for grid in grids
        for mode in ("nearest", "bilinear")
    ]
    return (torch.cat(frames) * 255).byte().permute(0, 2, 3, 1)
