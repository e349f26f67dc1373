"""The network, written once: a picture tower, a text tower and the heads on their vectors."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from memesift_models.bundle import Bundle
from memesift_models.errors import UserError
from memesift_models.manifest import Encoders, Head


class PictureTower(nn.Module):
    """Frames of bytes, shaped (n, side, side, 3), to unit vectors."""

    def __init__(self, encoders: Encoders) -> None:
        super().__init__()
        self.encoder = _pretrained(transformers.SiglipVisionModel, encoders.picture)
        self.side = encoders.picture_side
        self.width: int = self.encoder.config.hidden_size
        self._fit_positions()

    def _fit_positions(self) -> None:
        """Resample the position table once, where transformers would on every call."""
        embeddings = self.encoder.embeddings
        count = (self.side // embeddings.patch_size) ** 2
        with torch.no_grad():
            table = embeddings.interpolate_pos_encoding(
                torch.empty(1, count, self.width), self.side, self.side
            )
        embeddings.position_embedding = nn.Embedding.from_pretrained(table[0].contiguous())
        embeddings.position_ids = torch.arange(count)[None]

    def forward(self, frames: Tensor) -> Tensor:
        pixels = frames.permute(0, 3, 1, 2).float() / 127.5 - 1
        return functional.normalize(self.encoder(pixels).pooler_output.float())


class TextTower(nn.Module):
    """Token ids and their mask, each shaped (n, length), to the mean of the tokens' states."""

    def __init__(self, encoders: Encoders) -> None:
        super().__init__()
        self.encoder = _pretrained(transformers.BertModel, encoders.text, add_pooling_layer=False)
        self.width: int = self.encoder.config.hidden_size

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        states = self.encoder.embeddings(ids)
        # A ready mask spares the check of its values, which would stall a GPU.
        hidden = (1 - mask[:, None, None].to(states.dtype)) * -1e4
        states = self.encoder.encoder(states, attention_mask=hidden).last_hidden_state
        weights = mask[..., None].float()
        return (states.float() * weights).sum(1) / weights.sum(1)


class Heads(nn.Module):
    """Picture and text vectors to every head's scores, side by side in the manifest's order."""

    def __init__(self, heads: Sequence[Head], picture_width: int, text_width: int) -> None:
        super().__init__()
        self.heads = heads
        widths = {"words": text_width, "picture_and_words": picture_width + text_width}
        self.layers = nn.ModuleDict(
            {head.name: nn.Linear(widths[head.reads], head.width) for head in heads}
        )

    def forward(self, picture: Tensor, text: Tensor) -> Tensor:
        inputs = {"words": text, "picture_and_words": torch.cat([picture, text], 1)}
        scores = []
        for head in self.heads:
            logits = self.layers[head.name](inputs[head.reads])
            scores.append(logits.sigmoid() if head.is_risk else logits.softmax(1))
        return torch.cat(scores, 1)


class Network(nn.Module):
    """Made with pretrained towers and untrained heads. Serve only what `trained` returns."""

    def __init__(self, encoders: Encoders, heads: Sequence[Head]) -> None:
        super().__init__()
        self.picture = PictureTower(encoders)
        self.text = TextTower(encoders)
        self.heads = Heads(heads, self.picture.width, self.text.width)

    @classmethod
    def trained(cls, bundle: Bundle) -> "Network":
        network = cls(bundle.manifest.encoders, bundle.manifest.heads)
        missing, unknown = network.load_state_dict(load_file(bundle.weights), strict=False)
        if faulty := [name for name in missing if name.startswith("heads.")] + unknown:
            raise UserError(f"{bundle.weights} does not fit its manifest at {faulty[0]}.")
        return network.eval().requires_grad_(False)


def _pretrained(kind: Any, name: str, **options: Any) -> Any:
    transformers.logging.set_verbosity_error()  # it lists every weight of the unused towers
    try:
        return kind.from_pretrained(name, dtype=torch.float32, use_safetensors=True, **options)
    except OSError as error:
        raise UserError(f"Cannot load the encoder {name}: {str(error).splitlines()[0]}") from None
