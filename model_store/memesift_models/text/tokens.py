"""Cut text into overlapping windows of tokens, so that none of it goes unjudged."""

import shutil
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from memesift_core.cache import cached
from memesift_core.errors import UserError
from memesift_models.bundles.manifest import Encoders
from memesift_models.bundles.pins import revision_of

_FILE = "tokenizer.json"
_CLOSE_UP = 24


class Windows:
    """Tokenises texts for an encoder, and cuts the tokens into windows that fit it."""

    def __init__(self, encoders: Encoders) -> None:
        self._tokenizer = Tokenizer.from_file(str(_tokenizer_file(encoders)))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._first, self._last = self._tokenizer.encode("").ids
        self._size = encoders.text_window - 2

    def vocabulary(self) -> dict[str, int]:
        return self._tokenizer.get_vocab()

    def __call__(self, texts: Sequence[str]) -> list[list[list[int]]]:
        """Return each text's windows of token ids. An empty text has one window."""
        return list(map(self.whole, self.ids(texts)))

    def whole(self, ids: list[int]) -> list[list[int]]:
        """Cut token ids into windows as long as the encoder takes, which overlap by a quarter."""
        return self._cut(ids, self._size, self._size // 4)

    def close_ups(self, ids: list[int]) -> list[list[int]]:
        """Cut a long text into short windows, where calm sentences cannot drown a harmful one."""
        size = min(_CLOSE_UP, self._size)
        return self._cut(ids, size, size // 2) if len(ids) > 1.5 * size else []

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        """Tokenise each text, without the tokens that mark a window's start and end."""
        encodings = self._tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)
        return [encoding.ids for encoding in encodings]

    def _cut(self, ids: list[int], size: int, overlap: int) -> list[list[int]]:
        return [
            [self._first, *ids[start : start + size], self._last]
            for start in range(0, max(1, len(ids) - overlap), size - overlap)
        ]


def pad(windows: Sequence[list[int]], multiple: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Return padded token ids and their mask.

    Their length is the longest window's, rounded up to `multiple`.
    """
    lengths = np.array([len(window) for window in windows])
    mask = np.arange(-(-lengths.max() // multiple) * multiple) < lengths[:, None]
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.fromiter(chain.from_iterable(windows), np.int64)
    return ids, mask.astype(np.int64)


def _tokenizer_file(encoders: Encoders) -> Path:
    encoder, revision = encoders.text, revision_of(encoders.text, encoders.text_pin)
    if Path(encoder).is_dir():
        return Path(encoder) / _FILE

    def download(folder: Path) -> None:
        from huggingface_hub import hf_hub_download

        try:
            shutil.copy(hf_hub_download(encoder, _FILE, revision=revision), folder / _FILE)
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot load {encoder}: {str(error).splitlines()[0]}") from None

    return cached(f"tokenizers/{encoder}@{revision or 'main'}", download) / _FILE
