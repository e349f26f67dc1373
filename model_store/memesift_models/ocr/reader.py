"""What a text reader promises."""

from dataclasses import dataclass
from typing import Protocol

from PIL import Image


@dataclass(frozen=True)
class Reading:
    lines: tuple[str, ...] = ()
    """In reading order."""
    unread_lines: int = 0
    """Lines that the reader saw and could not make out."""
    unread: bool = False
    """They are large or many enough to change what the frame says."""


class Reader(Protocol):
    def read(self, frame: Image.Image) -> Reading:
        """Read an RGB frame.

        Blocks. Raises `Rejected` when the frame is at fault and `Outage` when a service is.
        """
