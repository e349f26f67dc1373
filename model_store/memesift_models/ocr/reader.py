"""What a text reader promises."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from PIL import Image


class Place(NamedTuple):
    """Where a line stands, in pixels."""

    left: float
    top: float
    right: float
    bottom: float
    height: float
    """Across the writing."""


@dataclass(frozen=True)
class Reading:
    lines: tuple[str, ...] = ()
    """In reading order."""
    unread_lines: int = 0
    """Lines that the reader saw and could not make out."""
    unread: bool = False
    """They are large or many enough to change what the frame says."""
    places: tuple[Place, ...] = ()
    """One for each line, from a reader that knows."""
    unread_places: tuple[Place, ...] = ()


class Reader(Protocol):
    def read(self, frame: Image.Image) -> Reading:
        """Read an RGB frame.

        Blocks. Raises `Rejected` when the frame is at fault and `Outage` when a service is.
        """


class NoReader:
    """For a look at a picture whose words are known already."""

    def read(self, frame: Image.Image) -> Reading:
        return Reading()
