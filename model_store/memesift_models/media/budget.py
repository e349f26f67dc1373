"""Bound the time and the work that one picture may take."""

import math
from collections.abc import Callable
from time import monotonic

# A pass is one tile of the text detector, or about as much other work.
_FRAME_PIXELS_A_PASS = 3_000_000
_DECODED_PIXELS_A_PASS = 25_000_000
_LEAST_DECODED_PIXELS = 250_000
_LINES_A_PASS = 10


class TooHeavy(Exception):
    """The picture needs more passes than the caller allowed. Nothing is wrong with it."""


class Budget:
    """The seconds and the passes that are left for a picture.

    Running out of seconds leaves the picture partly read. Running out of passes makes the `charge`
    methods raise `TooHeavy`, so each step charges for its work before it does it.
    """

    def __init__(
        self,
        seconds: float = math.inf,
        max_passes: int | None = None,
        clock: Callable[[], float] | None = None,
    ) -> None:
        self.partial = False
        """Whether any step has left some of the picture unseen."""
        self._clock = clock or monotonic
        self._deadline = self._clock() + seconds
        self._max_passes = max_passes
        self._passes = 0.0

    @property
    def seconds_left(self) -> float:
        return self._deadline - self._clock()

    def cuts_short(self, reserve: float = 0) -> bool:
        """Tell whether to drop the work in hand, to keep `reserve` seconds for later steps.

        If so, the picture is marked as partial.
        """
        out_of_time = self.seconds_left < reserve
        self.partial |= out_of_time
        return out_of_time

    def charge_decoding(self, pixels: int) -> None:
        self._charge(max(pixels, _LEAST_DECODED_PIXELS) / _DECODED_PIXELS_A_PASS)

    def charge_frame(self, pixels: int) -> None:
        self._charge(math.ceil(pixels / _FRAME_PIXELS_A_PASS))

    def charge_lines(self, count: int) -> None:
        self._charge(count // _LINES_A_PASS)

    def _charge(self, passes: float) -> None:
        self._passes += passes
        if self._max_passes is not None and int(self._passes) > self._max_passes:
            raise TooHeavy(f"The picture needs more than {self._max_passes} passes.")
