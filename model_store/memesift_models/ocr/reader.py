"""Define the interface of a text reader, and what it returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from PIL import Image

from memesift_models.media.budget import Budget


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
    def read_frames(self, frames: Iterable[Image.Image], budget: Budget) -> list[Reading]:
        """Read a picture's RGB frames, in order. If it leaves any out, it marks `budget` partial.

        Blocks. Raises `Rejected` when a frame is at fault, `Outage` when a service is, and
        `TooHeavy` when the budget's passes run out.
        """


class NoReader:
    """A reader that reads nothing, for preprocessing a picture whose words are known already."""

    def read_frames(self, frames: Iterable[Image.Image], budget: Budget) -> list[Reading]:
        return [Reading() for _ in frames]
