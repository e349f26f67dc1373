"""Merge a picture's outputs and a text's into the one vector that a head reads."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from memesift_models.bundles.manifest import Fusion


class Views(NamedTuple):
    """The towers' outputs, split into parts. The last three are shaped (n, count, width)."""

    picture: Tensor
    text: Tensor
    patches: Tensor
    emotion: Tensor
    tokens: Tensor


class Fused(NamedTuple):
    """A fusion's merged vector, and the picture's and the text's before they were merged."""

    joint: Tensor
    picture: Tensor
    text: Tensor


def dense(width: int, widths: Sequence[int], dropout: float = 0) -> tuple[nn.Sequential, int]:
    """Build hidden layers of these widths, and return them with the width of their output."""
    layers = nn.Sequential()
    for following in widths:
        layers.extend([nn.Linear(width, following), nn.ReLU(), nn.Dropout(dropout)])
        width = following
    return layers, width


class FusionLayer(nn.Module):
    """The module that a `Fusion` describes.

    `shapes` are the views of any one meme, and give the input widths. The picture or the text is
    ignored if `reads` leaves it out.
    """

    def __init__(self, spec: Fusion, reads: str, shapes: Views) -> None:
        super().__init__()
        self.reads = reads
        self.picture, picture = _side(shapes.picture.shape[1], spec.picture_layers, spec)
        self.text, text = _side(shapes.text.shape[1], spec.text_layers, spec)
        self.both: nn.Module = nn.Identity()
        if spec.shared_layer:
            self.both, picture = dense(picture, [spec.shared_layer])
            text = picture
        self.side_widths = (picture, text)
        self.gate = _Gate(picture, text, spec.width, False) if spec.kind == "gated" else None
        self.attention = _Attention(spec, shapes) if spec.kind.endswith("attention") else None
        merged = spec.width if self.gate else 2 * spec.width if self.attention else picture + text
        width = {"words": text, "picture": picture}.get(reads, merged)
        self.joint, self.width = dense(width, spec.joint_layers, spec.dropout)

    def forward(self, views: Views) -> Fused:
        picture, text = views.picture, views.text
        if self.attention:
            return Fused(self.joint(self.attention(views)), picture, text)
        sides = []
        if self.reads != "words":
            sides.append(picture := self.both(self.picture(picture)))
        if self.reads != "picture":
            sides.append(text := self.both(self.text(text)))
        merged = self.gate(*sides) if self.gate else torch.cat(sides, 1)
        return Fused(self.joint(merged), picture, text)


def _side(width: int, widths: Sequence[int], spec: Fusion) -> tuple[nn.Sequential, int]:
    layers, outputs = dense(width, widths, spec.dropout)
    if spec.standardise:
        layers.insert(0, nn.BatchNorm1d(width, eps=1e-8, affine=False))
    return layers, outputs


class _Gate(nn.Module):
    """A gated multimodal unit. ALFRED's gate reads the product of the two sides."""

    def __init__(self, first: int, second: int, width: int, by_product: bool) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(first, width), nn.Linear(second, width)
        self.gate = nn.Linear(width if by_product else first + second, width)
        self.by_product = by_product

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        one, other = self.first(first).tanh(), self.second(second).tanh()
        gate_input = one * other if self.by_product else torch.cat([first, second], -1)
        gate = self.gate(gate_input).sigmoid()
        return gate * other + (1 - gate) * one


class _Attention(nn.Module):
    """ALFRED's gated cross-attention, or the dense co-attention of its ablation.

    As printed, ALFRED scores each patch without looking at the tokens, so its softmax over them is
    uniform: a mean. Here the gated patches are queries, and the tokens their keys. What they
    gather is gated in turn, and queries the patches.
    """

    def __init__(self, spec: Fusion, shapes: Views) -> None:
        super().__init__()
        self.spec = spec
        width, patch = spec.width, shapes.patches.shape[2]
        if spec.emotion == "gate":
            self.merge: nn.Module = _Gate(patch, patch, width, True)
        else:
            self.merge = nn.Linear(patch * (1 + (spec.emotion == "concatenate")), width)
        self.tokens = nn.Linear(shapes.tokens.shape[2], width)
        self.keys = nn.ModuleList(nn.Linear(width, width) for _ in range(2))
        gated = spec.kind == "cross_attention"
        self.gates = nn.ModuleList(nn.Linear(width, width) for _ in range(2 * gated))
        self.dropout = nn.Dropout(spec.dropout)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def forward(self, views: Views) -> Tensor:
        if self.spec.emotion == "gate":
            patches = self.merge(views.patches, views.emotion)
        else:
            both = [views.patches] + [views.emotion] * (self.spec.emotion == "concatenate")
            patches = self.merge(torch.cat(both, 2)).tanh()
        present = (views.tokens.abs().amax(2) > 0).float()[..., None]
        patches, tokens = self.dropout(patches), self.dropout(self.tokens(views.tokens))
        padding = (present.mT - 1) * 1e4
        if self.gates:
            words = self._attend(0, patches, tokens, padding)
            regions = self._attend(1, words, patches, 0).mean(1)
        else:
            words = self._attend(0, patches, tokens, padding)
            regions = (self._attend(1, tokens, patches, 0) * present).sum(1) / present.sum(1)
        return torch.cat([regions, words.mean(1)], 1)

    def _attend(self, way: int, queries: Tensor, values: Tensor, hide: Tensor | int) -> Tensor:
        if self.gates:
            queries = queries * self.gates[way](queries).sigmoid()
        scores = queries @ self.keys[way](values).mT / math.sqrt(self.spec.width)
        return (scores + hide).softmax(2) @ values
