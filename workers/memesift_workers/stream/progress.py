"""What the stream tells whoever watches over the worker."""

from collections.abc import Collection
from typing import Protocol


class Progress(Protocol):
    """No method may block: the agent calls them on its event loop."""

    def assigned(self, partitions: Collection[int]) -> None:
        """Note that the worker has joined the consumer group, with these partitions."""

    def moved(self, busy: bool) -> None:
        """Note that a batch has begun, been tried again, or ended."""
