"""Load base encoders from the hub or a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from memesift_core.errors import UserError


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Keep transformers quiet while it loads `name`, and turn its failures into `UserError`."""
    transformers.logging.set_verbosity_error()  # it lists every weight of the unused towers
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(f"Cannot load the encoder {name}: {str(error).splitlines()[0]}") from None


def model_type(name: str) -> str:
    """Return an encoder's architecture, as its config names it, or "timm"."""
    with loading(name):
        config, _ = transformers.PreTrainedConfig.get_config_dict(name)
    if not config:
        raise UserError(f"Cannot load the encoder {name}: it has no config.json.")
    return "timm" if "pretrained_cfg" in config else config.get("model_type", "nameless")


def pretrained(kind: Any, name: str, **options: Any) -> Any:
    with loading(name):
        return kind.from_pretrained(name, dtype=torch.float32, use_safetensors=True, **options)
