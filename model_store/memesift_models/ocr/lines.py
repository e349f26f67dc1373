"""Describe a line of text in a picture, and judge how far to trust its reading."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from memesift_models.ocr.reader import Place


@dataclass(frozen=True, eq=False)
class TextLine:
    box: np.ndarray
    """The line's four corners, clockwise from the top left."""
    text: str
    confidence: float

    @cached_property
    def top(self) -> float:
        return float(self.box[:, 1].min())

    @cached_property
    def bottom(self) -> float:
        return float(self.box[:, 1].max())

    @cached_property
    def height(self) -> float:
        """Measure the line across the writing, whichever way that runs."""
        return min(self._sides)

    @property
    def place(self) -> Place:
        (left, top), (right, bottom) = self.box.min(0).tolist(), self.box.max(0).tolist()
        return Place(left, top, right, bottom, self.height)

    @cached_property
    def proportion(self) -> float:
        """Return the line's length divided by its height."""
        return max(self._sides) / self.height

    @cached_property
    def area(self) -> float:
        return self.proportion * self.height**2

    @cached_property
    def is_text(self) -> bool:
        """Tell whether the reading is confident enough to keep.

        A lone character needs more confidence, as eyes, buttons and logos easily pass for one.
        """
        return bool(self.text) and self.confidence >= (0.7 if len(self.text) > 1 else 0.98)

    @cached_property
    def is_illegible(self) -> bool:
        """Tell whether the line has doubtful letters, or too few for its length.

        A script that the recogniser lacks gives one or the other.
        """
        sparse = len(self.text) < 0.7 * self.proportion
        return self.proportion >= 2.5 and (self.confidence < 0.82 or sparse)

    @cached_property
    def looks_foreign(self) -> bool:
        """Tell whether an illegible line is likelier another script than a logo or ornate English.

        Those give one doubtful letter for each of theirs. Other scripts give too few letters, or
        letters outside ASCII.
        """
        strange = any(char.isalpha() and not char.isascii() for char in self.text)
        return self.proportion >= 4.5 and (strange or len(self.text) < 0.9 * self.proportion)

    def mirrored(self, width: int) -> "TextLine":
        """Move the line to where it lies in the mirror image of a picture of this width."""
        return replace(self, box=mirror_boxes(self.box, width))

    @cached_property
    def _sides(self) -> list[float]:
        return np.linalg.norm(self.box[[1, 3]] - self.box[0], axis=1).tolist()


def mirror_boxes(boxes: np.ndarray, width: int) -> np.ndarray:
    """Reflect quadrilaterals in a picture of this width, keeping their corners clockwise."""
    corners = boxes[..., [1, 0, 3, 2], :]
    return np.ascontiguousarray(corners * (-1, 1) + (width - 1, 0), np.float32)


def much_is_illegible(lines: Sequence[TextLine], short_side: int) -> bool:
    """Tell whether the illegible text is more than a smudged watermark or a background blur.

    It is more if a line of caption size looks like another script, or if it is much of the text.
    """
    illegible, whole = [line for line in lines if line.is_illegible], sum(e.area for e in lines)
    if any(
        line.looks_foreign and line.height >= 22 and line.area >= 0.11 * whole for line in illegible
    ):
        return True
    area, length = sum(line.area for line in illegible), sum(line.proportion for line in illegible)
    if length >= 6:
        return area > 0.4 * whole
    return area >= 0.012 * short_side**2 and area > 0.85 * whole
