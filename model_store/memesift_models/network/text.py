"""Encode token ids and their mask, each shaped (n, length), to one row each, with a text tower.

A row is the text's vector, then the first tokens' states if the recipe asked for them. A state of
zeros is padding.
"""

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from memesift_models.bundles.manifest import Encoders
from memesift_models.network.pretrained import pretrained
from memesift_models.text.tokens import Windows

_FILTERS = 250


class TextTower(nn.Module):
    def __init__(self, spec: Encoders, state_width: int) -> None:
        super().__init__()
        self.spec = spec
        self.state_width = state_width
        self.parts = (state_width, spec.text_tokens * state_width)
        self.width = sum(self.parts)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        states, mask = self.encode(ids, mask)
        weights = mask[..., None].float()
        states = states.float() * weights
        if self.spec.text_reader == "cnn":
            vector = states.amax(1)
        elif self.spec.text_pooling == "first":
            vector = states[:, 0]
        else:
            vector = states.sum(1) / weights.sum(1)
        if not self.spec.text_tokens:
            return vector
        return torch.cat([vector, _to_length(states, self.spec.text_tokens).flatten(1)], 1)

    def encode(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the tokens' states, and the mask of those states."""
        raise NotImplementedError


class _TextTransformer(TextTower):
    def __init__(self, spec: Encoders) -> None:
        encoder = pretrained(transformers.AutoModel, spec.text, spec.text_pin)
        super().__init__(spec, encoder.config.hidden_size)
        encoder.pooler = None
        self.encoder = encoder

    def encode(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        # A ready mask spares the check of its values, which would stall a GPU.
        hidden = (1 - mask[:, None, None].to(self.encoder.dtype)) * -1e4
        return self.encoder(ids, attention_mask=hidden).last_hidden_state, mask


class _FromScratch(TextTower):
    """A tower of word embeddings, then a convolution, an LSTM or both.

    It always reads a whole window, padding included.
    """

    def __init__(self, spec: Encoders) -> None:
        reader, width = spec.text_reader, spec.embedding_width
        directions = 2 if reader == "bilstm" else 1
        super().__init__(spec, _FILTERS if reader == "cnn" else directions * spec.lstm_width)
        self.words = nn.Embedding(len(Windows(spec).vocabulary()), width)
        nn.init.normal_(self.words.weight, std=0.1)
        self.dropout = nn.Dropout(0.2)
        if "cnn" in reader:
            size = 3 if reader == "cnn" else 5
            self.convolution, width = nn.Conv1d(width, _FILTERS, size, padding="same"), _FILTERS
        if "lstm" in reader:
            self.lstm = nn.LSTM(
                width, spec.lstm_width, spec.lstm_layers, True, True, bidirectional=directions == 2
            )

    def encode(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        ids, mask = (_to_length(each, self.spec.text_window) for each in (ids, mask))
        states = self.dropout(self.words(ids)) * mask[..., None]
        if "cnn" in self.spec.text_reader:
            states = self.convolution(states.mT).relu().mT
        if self.spec.text_reader == "cnn_lstm":
            states = functional.max_pool1d(states.mT, 5).mT
            mask = mask[:, : 5 * states.shape[1] : 5]
        if "lstm" in self.spec.text_reader:
            states = self.lstm(states)[0]
        return states, mask


def _to_length(values: Tensor, length: int) -> Tensor:
    """Pad or cut the second dimension, in a way that exports for any input length."""
    padded = functional.pad(values, (0, 0) * (values.dim() - 2) + (0, length))
    return padded.index_select(1, torch.arange(length, device=values.device))


def text_tower(spec: Encoders) -> TextTower:
    return _TextTransformer(spec) if spec.text_reader == "transformer" else _FromScratch(spec)
