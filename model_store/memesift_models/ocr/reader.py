"""Define the interface of a text reader, and what it returns."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from PIL import Image


class Place(NamedTuple):
    """The bounding box of a line of text, in pixels."""

    left: float
    top: float
    right: float
    bottom: float
    height: float
    """The line's height across the writing, whichever way that runs."""


@dataclass(frozen=True)
class Reading:
    """The text that a reader found in a frame."""

    lines: tuple[str, ...] = ()
    """The legible lines, in reading order."""
    unread_lines: int = 0
    """How many lines the reader saw and could not make out."""
    unread: bool = False
    """Whether the unread lines are large or many enough to change what the frame says."""
    places: tuple[Place, ...] = ()
    """Where each of `lines` is. Empty if the reader does not report positions."""
    unread_places: tuple[Place, ...] = ()


class Reader(Protocol):
    def read(self, frame: Image.Image) -> Reading:
        """Read an RGB frame.

        Blocks. Raises `Rejected` when the frame is at fault and `Outage` when a service is.
        """


class NoReader:
    """A reader that reads nothing, for preprocessing a picture whose words are known already."""

    def read(self, frame: Image.Image) -> Reading:
        return Reading()
