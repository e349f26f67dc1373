"""Find every 256-bit hash within PDQ's distance of another, without comparing with them all."""

from collections.abc import Sequence

import numpy as np

from memesift_models.media.pdq import BYTES, MAX_DISTANCE

_PIECES = 16
_NEAR = np.array([0, *(1 << bit for bit in range(16))])


class HammingIndex:
    """An exact index of PDQ hashes by Hamming distance.

    Each hash is cut into 16 pieces. Two hashes that are at most 31 bits apart differ by at most one
    bit in one of those pieces, so only hashes with such a piece are compared.
    """

    def __init__(self, hashes: Sequence[bytes]) -> None:
        self._words = np.frombuffer(b"".join(hashes), np.uint64).reshape(-1, BYTES // 8)
        pieces = self._words.view(np.uint16).T
        self._order = np.concatenate(
            [np.argsort(piece, kind="stable").astype(np.int32) for piece in pieces]
        )
        counts = np.concatenate([np.bincount(piece, minlength=2**16) for piece in pieces])
        self._starts = np.append(0, np.cumsum(counts))

    def reached(self, packed: bytes) -> np.ndarray:
        """Tell, for each of the concatenated hashes in `packed`, whether an indexed one is near.

        The smaller of the two sets is looked up in the larger.
        """
        others = np.frombuffer(packed, np.uint8).reshape(-1, BYTES)
        if len(others) <= len(self._words):
            return np.array([len(self.within(each.tobytes())[0]) > 0 for each in others], bool)
        index, near = HammingIndex([packed]), np.zeros(len(others), bool)
        for indexed in self._words:
            near[index.within(indexed.tobytes())[0]] = True
        return near

    def within(self, bits: bytes) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the hashes near `bits`, and their distances."""
        pieces = np.frombuffer(bits, np.uint16).astype(np.int64)
        buckets = ((pieces[:, None] ^ _NEAR) + (np.arange(_PIECES)[:, None] << 16)).ravel()
        starts = self._starts[buckets]
        sizes = self._starts[buckets + 1] - starts
        positions = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
        candidates = self._order.take(positions)
        words = self._words.take(candidates, axis=0) ^ np.frombuffer(bits, np.uint64)
        distances = np.ascontiguousarray(np.bitwise_count(words).T).sum(0, np.uint16)
        near = distances <= MAX_DISTANCE
        found, first = np.unique(candidates[near], return_index=True)
        return found, distances[near][first]
