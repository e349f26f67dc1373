"""Swap parts of the picture tower for equal ones that a GPU runs in fewer passes over memory."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from memesift_models.network.picture import PictureTower, Siglip


def fuse_kernels(tower: PictureTower) -> PictureTower:
    """Replace a SigLIP tower's layers with fused ones, in place and for inference only."""
    if not isinstance(tower, Siglip):
        return tower
    encoder = tower.encoder
    encoder.embeddings.patch_embedding = _Patches(encoder.embeddings.patch_embedding)
    if encoder.config.hidden_act == "gelu_pytorch_tanh":
        for layer in encoder.encoder.layers:
            layer.mlp.fc1, layer.mlp.activation_fn = _LinearGelu(layer.mlp.fc1), nn.Identity()
    return tower


class _Patches(nn.Module):
    """The patch embedding as one matrix product, which it equals as its patches do not overlap."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.size = convolution.kernel_size[0]
        self.weight = nn.Parameter(convolution.weight.detach().permute(0, 2, 3, 1).flatten(1))
        self.bias = convolution.bias

    def forward(self, pixels: Tensor) -> Tensor:
        patches = pixels.unfold(2, self.size, self.size).unfold(3, self.size, self.size)
        rows = patches.permute(0, 2, 3, 4, 5, 1).flatten(3)
        return functional.linear(rows, self.weight, self.bias).permute(0, 3, 1, 2)


class _LinearGelu(nn.Module):
    """A linear layer and GELU in one pass: cuBLAS applies GELU as it writes the product."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias

    def forward(self, states: Tensor) -> Tensor:
        rows = torch._addmm_activation(
            self.bias, states.flatten(0, 1), self.weight.T, use_gelu=True
        )
        return rows.unflatten(0, states.shape[:2])
