"""Define the interface of a runtime."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

Pending = Callable[[], np.ndarray]


class Runtime(Protocol):
    """Executes a network's towers and heads.

    A `start_` method returns a function at once. Calling that function blocks for the rows.
    """

    def start_pictures(self, frames: Sequence[np.ndarray]) -> Pending:
        """Start encoding frames, if any.

        They all have one size, which need not be the encoder's.
        """

    def start_texts(self, windows: Sequence[list[int]]) -> Pending:
        """Start encoding windows of token ids."""

    def heads(self, pictures: np.ndarray, texts: np.ndarray) -> np.ndarray:
        """Score each picture row with the text row at the same position. Blocks."""
