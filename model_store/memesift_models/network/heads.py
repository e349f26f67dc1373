"""Compute every head's scores from the towers' rows."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from memesift_models.bundles.manifest import TEMPLATE_WIDTH, Design, Fusion, Head
from memesift_models.network.fusion import Fused, FusionLayer, Views, dense
from memesift_models.network.picture import PictureTower
from memesift_models.network.text import TextTower

_ADAPTER_WIDTH = 256


class CalibrationLayer(nn.Module):
    """Scales and shifts a head's logits by the values that were fitted after training."""

    scale: Tensor
    shift: Tensor

    def __init__(self, head: Head) -> None:
        super().__init__()
        self.register_buffer("scale", torch.ones(1))
        self.register_buffer("shift", torch.zeros(len(head.names)))

    def forward(self, logits: Tensor) -> Tensor:
        return logits * self.scale + self.shift


class Heads(nn.Module):
    """All of a network's heads, with their fusions, and the template projection."""

    def __init__(self, design: Design, picture: PictureTower, text: TextTower) -> None:
        super().__init__()
        self.heads = design.heads
        self.specs = {head.name: design.fusion_of(head) for head in design.heads}
        self._parts = (picture.parts, text.parts)
        self._state_widths = (picture.state_width, text.state_width)
        self.adapter = None
        if not design.encoders.emotion_layers and design.has_emotion_view:
            hidden, width = dense(picture.state_width, [_ADAPTER_WIDTH])
            self.adapter = nn.Sequential(hidden, nn.Linear(width, picture.state_width))
        template_inputs = picture.parts[1] or picture.parts[0]
        self.template = nn.Linear(template_inputs, TEMPLATE_WIDTH) if design.template else None

        shapes = self._views(torch.zeros(1, picture.width), torch.zeros(1, text.width))
        self.fusions, self.hidden = nn.ModuleDict(), nn.ModuleDict()
        self.layers, self.branches = nn.ModuleDict(), nn.ModuleDict()
        self.calibration = nn.ModuleDict({head.name: CalibrationLayer(head) for head in self.heads})
        for head in self.heads:
            spec, key = self.specs[head.name], self._fusion_key(head)
            fuse = self.fusions[key] = FusionLayer(spec, head.reads, shapes)
            width = picture.state_width if head.reads == "emotion_view" else fuse.width
            self.hidden[head.name], width = dense(width, head.layers, spec.dropout)
            self.layers[head.name] = nn.Linear(width, head.width)
            if spec.branches or spec.kind == "late":
                sides = (nn.Linear(side, head.width) for side in fuse.side_widths)
                self.branches[head.name] = nn.ModuleList(sides)

    def forward(self, picture: Tensor, text: Tensor) -> Tensor:
        """Return the heads' scores in the manifest's order, followed by any template vector."""
        logits = self.logits(self.heads, picture, text)
        columns = [
            self.calibration[head.name](logits[head.name][0]).softmax(1)[:, -head.width :]
            for head in self.heads
        ]
        if self.template:
            columns.append(functional.normalize(self.template(self.template_features(picture))))
        return torch.cat(columns, 1)

    def logits(
        self, heads: Sequence[Head], picture: Tensor, text: Tensor
    ) -> dict[str, list[Tensor]]:
        """Return each head's logits, followed by those of its picture and text branches, if any.

        A risk has two classes here.
        """
        views = self._views(picture, text)
        fused: dict[str, Fused] = {}
        result = {}
        for head in heads:
            sides: list[Tensor] = []
            if head.reads == "emotion_view":
                joint = views.emotion.mean(1)
            else:
                if (key := self._fusion_key(head)) not in fused:
                    fused[key] = self.fusions[key](views)
                joint, *sides = fused[key]
            outputs = [self.layers[head.name](self.hidden[head.name](joint))]
            if head.name in self.branches:
                branches = self.branches[head.name].children()
                outputs += [branch(side) for branch, side in zip(branches, sides, strict=True)]
            # Against a logit of zero, a softmax is a sigmoid.
            outputs = [functional.pad(each.float(), (int(head.is_risk), 0)) for each in outputs]
            if self.specs[head.name].kind == "late":
                outputs[0] = ((outputs[1].softmax(1) + outputs[2].softmax(1)) / 2 + 1e-9).log()
            result[head.name] = outputs
        return result

    def template_features(self, picture: Tensor) -> Tensor:
        """Select the template projection's input: the layers' means, or else the picture vector."""
        vector, layers, *_ = self._parts[0]
        return picture[:, vector : vector + layers] if layers else picture[:, :vector]

    def prefixes(self, head: Head) -> list[str]:
        """List the name prefixes of a head's weights."""
        unshared = [f"{part}.{head.name}" for part in ("hidden", "layers", "branches")]
        return [f"heads.{name}." for name in (*unshared, f"fusions.{self._fusion_key(head)}")]

    def _fusion_key(self, head: Head) -> str:
        spec: Fusion = self.specs[head.name]
        return f"shared_{head.fusion}" if spec.shared else head.name

    def _views(self, picture: Tensor, text: Tensor) -> Views:
        vector, _, patches, emotion = picture.split(list(self._parts[0]), 1)
        words, tokens = text.split(list(self._parts[1]), 1)
        patches, emotion, tokens = (
            part.unflatten(1, (part.shape[1] // width, width)) if part.shape[1] else part
            for part, width in zip(
                (patches, emotion, tokens), self._state_widths[:1] + self._state_widths, strict=True
            )
        )
        if self.adapter:
            emotion = self.adapter(patches)
        return Views(vector, words, patches, emotion, tokens)
