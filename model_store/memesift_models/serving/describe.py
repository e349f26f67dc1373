"""Encode a description so that it can be compared with picture vectors.

Only this module loads the text tower that belongs to the picture encoder.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
import transformers

from memesift_core.errors import UserError
from memesift_models.bundles.pins import Pin, revision_of
from memesift_models.network.pretrained import loading, model_type, pretrained


@torch.inference_mode()
def description_vector(encoder: str, description: str, pin: Pin | None = None) -> np.ndarray:
    """Return a description's unit vector. Raises `UserError` unless `encoder` is SigLIP or CLIP."""
    tokenizer, tower = _text_tower(encoder, pin)
    length = tower.config.max_position_embeddings
    # SigLIP learned from lower case, padded to its full length and with no mask.
    tokens = tokenizer(
        [description.lower()],
        padding="max_length",
        max_length=length,
        truncation=True,
        return_tensors="pt",
    )
    output = tower(tokens.input_ids)
    vector = output.text_embeds if "text_embeds" in output else output.pooler_output
    return torch.nn.functional.normalize(vector)[0].numpy()


@cache
def _text_tower(encoder: str, pin: Pin | None) -> tuple[Any, Any]:
    kinds = {"siglip": "SiglipTextModel", "clip": "CLIPTextModelWithProjection"}
    if encoder in ("", "alexnet") or (kind := kinds.get(model_type(encoder, pin))) is None:
        raise UserError(
            "Search by description needs a bundle with a SigLIP or CLIP picture encoder."
        )
    with loading(encoder):
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            encoder, revision=revision_of(encoder, pin)
        )
    return tokenizer, pretrained(getattr(transformers, kind), encoder, pin).eval()
