"""A line of text in a picture, and how far to trust its reading."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Line:
    box: np.ndarray
    """Four corners, clockwise from the top left."""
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
        """Across the writing, whichever way it runs."""
        return min(self._sides)

    @cached_property
    def proportion(self) -> float:
        return max(self._sides) / self.height

    @cached_property
    def area(self) -> float:
        return self.proportion * self.height**2

    @cached_property
    def is_text(self) -> bool:
        """Eyes, buttons and logos pass for a lone character easily."""
        return bool(self.text) and self.confidence >= (0.7 if len(self.text) > 1 else 0.98)

    @cached_property
    def is_illegible(self) -> bool:
        """A script that the recogniser lacks gives doubtful letters, or too few for the line."""
        sparse = len(self.text) < 0.7 * self.proportion
        return self.proportion >= 2.5 and (self.confidence < 0.82 or sparse)

    @cached_property
    def _sides(self) -> list[float]:
        return np.linalg.norm(self.box[[1, 3]] - self.box[0], axis=1).tolist()


def much_is_illegible(lines: Sequence[Line], short_side: int) -> bool:
    """Whether what could not be read is more than a smudged watermark or a blur in the background.

    It is where a line is large enough to be read by eye, or where it is much of the text.
    """
    illegible = [line for line in lines if line.is_illegible]
    if any(line.height >= 22 and line.proportion >= 3.5 for line in illegible):
        return True
    area = sum(line.area for line in illegible)
    sizeable = area >= 0.012 * short_side**2 or sum(line.proportion for line in illegible) >= 6
    return sizeable and area > 0.4 * sum(line.area for line in lines)
