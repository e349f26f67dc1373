"""Encode frames of bytes, shaped (n, side, side, 3), to one row each, with a picture tower.

A row is the picture's unit vector, then what else the recipe asked for: the mean states of some
layers, a grid of patch states, and the same grid from the emotion view.
"""

import copy
import math
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from memesift_core.errors import UserError
from memesift_models.bundles.manifest import PictureEncoder
from memesift_models.network.pretrained import loading, model_type, pretrained, verified_revision

_CLIP_COLOURS = (0.4815, 0.4578, 0.4082), (0.2686, 0.2613, 0.2758)


class PictureTower(nn.Module):
    """The base of picture towers. By itself it ignores the picture, for a words-only network."""

    colour_mean: Tensor
    colour_spread: Tensor

    def __init__(self, spec: PictureEncoder, vector_width: int = 1, state_width: int = 1) -> None:
        super().__init__()
        self.spec = spec
        self.side = spec.picture_side
        self.state_width = state_width
        grid = spec.picture_grid**2 * state_width
        layers = len(spec.picture_layers) * state_width
        self.parts = (vector_width, layers, grid, grid if spec.emotion_layers else 0)
        self.width = sum(self.parts)
        self._set_colours((0.5,) * 3, (0.5,) * 3)

    def forward(self, frames: Tensor) -> Tensor:
        pixels = (frames.permute(0, 3, 1, 2).float() - self.colour_mean) / self.colour_spread
        vector, *rest = self.encode(pixels.to(self.colour_mean.dtype))
        parts = [functional.normalize(vector.float()), *(part.float().flatten(1) for part in rest)]
        return torch.cat(parts, 1)

    def encode(self, pixels: Tensor) -> list[Tensor]:
        return [torch.ones_like(pixels[:, :1, 0, 0])]

    def last_map(self) -> nn.Module | None:
        """Return the last module whose output still tells regions apart, for Grad-CAM."""
        return None

    def _set_colours(self, mean: Sequence[float], spread: Sequence[float]) -> None:
        for name, values in (("colour_mean", mean), ("colour_spread", spread)):
            self.register_buffer(name, 255 * torch.tensor(values)[:, None, None], persistent=False)


class _PictureTransformer(PictureTower):
    def __init__(self, spec: PictureEncoder, encoder: Any, vector_width: int | None = None) -> None:
        hidden = encoder.config.hidden_size
        super().__init__(spec, vector_width or hidden, hidden)
        if max((*spec.picture_layers, spec.emotion_layers)) > encoder.config.num_hidden_layers:
            raise UserError(f"{spec.picture} has only {encoder.config.num_hidden_layers} layers.")
        self.encoder = encoder

    def _extra_outputs(self, states: Sequence[Tensor], *views: Tensor) -> list[Tensor]:
        """Return the layer means and patch grids that follow the picture's vector in a row.

        `states` holds the embeddings and then each layer's output. `views` hold only patches.
        """
        means = [
            functional.layer_norm(states[layer], (self.state_width,)).mean(1)
            for layer in self.spec.picture_layers
        ]
        return means + [self._grid(view) for view in views if self.spec.picture_grid]

    def _grid(self, patches: Tensor) -> Tensor:
        count = math.isqrt(patches.shape[1])
        cells = functional.adaptive_avg_pool1d(
            torch.eye(count, dtype=patches.dtype, device=patches.device), self.spec.picture_grid
        ).T
        return torch.kron(cells.contiguous(), cells.contiguous()) @ patches


class Siglip(_PictureTransformer):
    def __init__(self, spec: PictureEncoder) -> None:
        super().__init__(
            spec, pretrained(transformers.SiglipVisionModel, spec.picture, spec.picture_pin)
        )
        # Resample the position table once, where transformers would on every call.
        embeddings = self.encoder.embeddings
        count = (self.side // embeddings.patch_size) ** 2
        with torch.no_grad():
            table = embeddings.interpolate_pos_encoding(
                torch.empty(1, count, self.state_width), self.side, self.side
            )
        embeddings.position_embedding = nn.Embedding.from_pretrained(table[0].contiguous())
        embeddings.position_ids = torch.arange(count)[None]

    def encode(self, pixels: Tensor) -> list[Tensor]:
        states = [self.encoder.embeddings(pixels)]
        for layer in self.encoder.encoder.layers:
            states.append(layer(states[-1], None))
        last = self.encoder.post_layernorm(states[-1])
        return [self.encoder.head(last), *self._extra_outputs(states, last)]

    def last_map(self) -> nn.Module:
        return self.encoder.post_layernorm


class _Clip(_PictureTransformer):
    def __init__(self, spec: PictureEncoder) -> None:
        whole = pretrained(transformers.CLIPModel, spec.picture, spec.picture_pin)
        super().__init__(spec, whole.vision_model, whole.projection_dim)
        self.projection = whole.visual_projection
        self._set_colours(*_CLIP_COLOURS)

    def encode(self, pixels: Tensor) -> list[Tensor]:
        resized = self.side != self.encoder.config.image_size
        out = self.encoder(pixels, output_hidden_states=True, interpolate_pos_encoding=resized)
        patches = self.encoder.post_layernorm(out.last_hidden_state[:, 1:])
        return [
            self.projection(out.pooler_output),
            *self._extra_outputs(out.hidden_states, patches),
        ]

    def last_map(self) -> nn.Module:
        return self.encoder.encoder.layers[-1].layer_norm1


class _Vit(_PictureTransformer):
    def __init__(self, spec: PictureEncoder) -> None:
        encoder = pretrained(
            transformers.ViTModel, spec.picture, spec.picture_pin, add_pooling_layer=False
        )
        super().__init__(spec, encoder)
        if spec.emotion_layers:
            top_layers = [*self.encoder.layers[-spec.emotion_layers :], self.encoder.layernorm]
            self.emotion = copy.deepcopy(nn.Sequential(*top_layers))

    def encode(self, pixels: Tensor) -> list[Tensor]:
        resized = pixels.shape[-1] != self.encoder.config.image_size
        states = [self.encoder.embeddings(pixels, interpolate_pos_encoding=resized)]
        for layer in self.encoder.layers:
            states.append(layer(states[-1]))
        last = self.encoder.layernorm(states[-1])
        views = [last]
        if self.spec.emotion_layers:
            views.append(self.emotion(states[-1 - self.spec.emotion_layers]))
        return [last[:, 0], *self._extra_outputs(states, *(view[:, 1:] for view in views))]

    def last_map(self) -> nn.Module:
        return self.encoder.layers[-1 - self.spec.emotion_layers].layernorm_before


class _Convolutional(PictureTower):
    """A tower on any of timm's convolutional networks."""

    def __init__(self, spec: PictureEncoder) -> None:
        import timm

        name = ("hf-hub:" if spec.picture.startswith("timm/") else "local-dir:") + spec.picture
        if revision := verified_revision(spec.picture, spec.picture_pin):
            name += f"@{revision}"
        with loading(spec.picture):
            encoder: Any = timm.create_model(name, pretrained=True, num_classes=0)
        super().__init__(spec, encoder.num_features)
        self.encoder = encoder
        self.map = nn.Identity()
        self._set_colours(encoder.pretrained_cfg["mean"], encoder.pretrained_cfg["std"])

    def encode(self, pixels: Tensor) -> list[Tensor]:
        return [self.map(self.encoder.forward_features(pixels)).mean((2, 3))]

    def last_map(self) -> nn.Module:
        return self.map


class _AlexNet(PictureTower):
    """AlexNet with the filter counts of DSC IIT-ISM's paper. It has no pretrained weights."""

    def __init__(self, spec: PictureEncoder) -> None:
        super().__init__(spec, 1024)
        layers: list[nn.Module] = []
        shapes = [(3, 96, 11), (96, 128, 5), (128, 128, 3), (128, 256, 3), (256, 256, 3)]
        for index, (inputs, outputs, size) in enumerate(shapes):
            layers += [nn.Conv2d(inputs, outputs, size, 1 if index else 4, size // 2), nn.ReLU()]
            layers += [nn.MaxPool2d(3, 2, 1)] * (index in (0, 1, 4))
        self.maps = nn.Sequential(*layers)
        flat = self.maps(torch.zeros(1, 3, self.side, self.side)).numel()
        self.dense = nn.Sequential(
            *(nn.Flatten(), nn.Dropout(0.4), nn.Linear(flat, 1024), nn.ReLU()),
            *(nn.Dropout(0.4), nn.Linear(1024, 1024), nn.ReLU()),
        )

    def encode(self, pixels: Tensor) -> list[Tensor]:
        return [self.dense(self.maps(pixels))]

    def last_map(self) -> nn.Module:
        return self.maps[-2]


def picture_tower(spec: PictureEncoder) -> PictureTower:
    """Build the picture tower that `spec` describes.

    Raises `UserError` for an encoder that cannot be loaded, or cannot give what is asked.
    """
    kinds: dict[str, type[PictureTower]] = {
        "": PictureTower,
        "alexnet": _AlexNet,
        "siglip": Siglip,
        "siglip_vision_model": Siglip,
        "clip": _Clip,
        "vit": _Vit,
        "timm": _Convolutional,
    }
    name = (
        model_type(spec.picture, spec.picture_pin) if spec.picture_is_pretrained else spec.picture
    )
    if (kind := kinds.get(name)) is None:
        raise UserError(f"{spec.picture} is a {name} model. Name a SigLIP, CLIP, ViT or timm one.")
    if (spec.picture_layers or spec.picture_grid) and not issubclass(kind, _PictureTransformer):
        raise UserError("`picture_layers` and `picture_grid` need a SigLIP, CLIP or ViT encoder.")
    if spec.emotion_layers and (kind is not _Vit or not spec.picture_grid):
        raise UserError("`emotion_layers` needs a ViT encoder and a `picture_grid`.")
    return kind(spec)
