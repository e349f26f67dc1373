"""Assemble the towers and heads that a design describes."""

from safetensors.torch import load_file
from torch import nn

from memesift_core.errors import UserError
from memesift_models.bundles.bundle import Bundle
from memesift_models.bundles.manifest import Design
from memesift_models.network.heads import Heads
from memesift_models.network.picture import picture_tower
from memesift_models.network.text import text_tower


class Network(nn.Module):
    """Two towers and their heads.

    A new one has untrained heads, so serve only what `trained` returns.
    """

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.picture = picture_tower(design.encoders.picture_part())
        self.text = text_tower(design.encoders)
        self.heads = Heads(design, self.picture, self.text)

    @classmethod
    def trained(cls, bundle: Bundle) -> "Network":
        """Load a bundle's network for inference. Raises `UserError` if its weights do not fit."""
        network = cls(bundle.manifest)
        try:
            missing, unknown = network.load_state_dict(load_file(bundle.weights), strict=False)
        except RuntimeError:
            raise UserError(f"{bundle.weights} has other shapes than its manifest.") from None
        needed = bundle.manifest.encoders.untrained_parts
        untrained = [
            name for name in missing if name.startswith(needed) and ".calibration." not in name
        ]
        if faulty := untrained + unknown:
            raise UserError(f"{bundle.weights} does not fit its manifest at {faulty[0]}.")
        return network.eval().requires_grad_(False)
