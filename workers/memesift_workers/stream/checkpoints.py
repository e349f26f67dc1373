"""Remember which records were read from a partition, to notice when its log has been cut back.

A power cut, an unclean election or a restored broker can take the end off a log. New messages then
get offsets that were read already, so an offset alone does not say where to go on.
"""

import json
import zlib
from contextlib import suppress
from typing import NamedTuple, Self


class Checkpoint(NamedTuple):
    """A record's offset, with a checksum by which the record is recognized."""

    offset: int
    checksum: int


def checkpoint(
    offset: int, timestamp_ms: int, key: bytes | None, value: bytes | None
) -> Checkpoint:
    heading = b"%d %r" % (timestamp_ms, key)
    return Checkpoint(offset, zlib.crc32(value or b"", zlib.crc32(heading)))


class Checkpoints:
    """The checkpoints of one partition, which are saved in its committed offset's metadata."""

    def __init__(self) -> None:
        self.oldest_first: list[Checkpoint] = []
        self._thinned_at = 0

    @classmethod
    def from_metadata(cls, offset: int, metadata: str) -> Self:
        """Read what `to_metadata` wrote. An offset that another tool has set has no checkpoints."""
        loaded = cls()
        with suppress(ValueError, TypeError, KeyError):
            saved = json.loads(metadata)
            if saved["offset"] == offset:
                loaded.oldest_first = [Checkpoint(*each) for each in saved["checkpoints"]]
        return loaded

    def to_metadata(self, offset: int) -> str:
        saved = {"offset": offset, "checkpoints": self._spaced_below(offset)}
        return json.dumps(saved, separators=(",", ":"))

    def add(self, newest: Checkpoint, committed: int) -> None:
        """Add the record that was just read. It replaces any at the same or a later offset.

        Most of the checkpoints below the committed offset are forgotten.
        """
        while self.oldest_first and self.oldest_first[-1].offset >= newest.offset:
            self.oldest_first.pop()
        if committed != self._thinned_at:
            uncommitted = [each for each in self.oldest_first if each.offset >= committed]
            self.oldest_first = self._spaced_below(committed) + uncommitted
            self._thinned_at = committed
        self.oldest_first.append(newest)

    def _spaced_below(self, offset: int) -> list[Checkpoint]:
        """Keep the oldest and the newest for each doubling of the distance from `offset`.

        So they fit in Kafka's metadata, and a cut costs a replay in proportion to its length.
        """
        bands: dict[int, list[Checkpoint]] = {}
        for each in self.oldest_first:
            if each.offset < offset:
                bands.setdefault((offset - each.offset).bit_length(), []).append(each)
        return sorted({each for band in bands.values() for each in (band[0], band[-1])})
