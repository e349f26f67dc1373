"""What a runtime promises."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

Pending = Callable[[], np.ndarray]


class Runtime(Protocol):
    """`start_` methods return at once. Calling what they return blocks for the vectors."""

    def start_pictures(self, frames: Sequence[np.ndarray]) -> Pending:
        """There may be no frames. They have one size, which need not be the encoder's."""

    def start_texts(self, windows: Sequence[list[int]]) -> Pending: ...

    def heads(self, pictures: np.ndarray, texts: np.ndarray) -> np.ndarray: ...
