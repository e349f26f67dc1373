"""A real worker whose readers and models are replaced by recorded answers.

    python -m benchmarks.replay DATA SECONDS_A_MEME

A picture ends in a number, which decides what is seen in it. Of ten numbers, two bring a new
template, seven put a new caption on an earlier one, and one is another file of a recent meme.
"""

import random
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import memes
from benchmarks.recorded import MANIFEST, recorded
from memesift_core.settings import load_settings
from memesift_models.bundles.manifest import Manifest
from memesift_models.ocr.preprocess import DecodedPicture
from memesift_models.serving.analysis import Analyses, Subject
from memesift_workers.service.worker import run_worker

# Numbers come in eras, each with templates of its own.
ERA = 1_000_000

_DIGITS = 20
_NOISES = 9_973
_LIKENESS = 0.9


def original_of(number: int) -> int:
    """A copy trails its original closely, so that two workers often hold them at once."""
    if number % 10 != 9:
        return number
    return max(number // ERA * ERA, number - 1 - number // 10 % 9 - number // 10 % 5 * 10)


class Replay:
    """Stands in for both `Readers` and an `Analyzer`."""

    name, count = "replay", 1

    def __init__(self, data: Path, seconds: float = 0) -> None:
        self._real, self._seconds = recorded(data), seconds
        captions = [row["text"].replace(" | ", " ") for row in memes.captions(data)]
        self._words = " ".join(captions + [each.caption for each in self._real.decoded]).split()
        width = self._real.analyses.picture_vectors.shape[1]
        self._noise = np.random.default_rng(0).standard_normal((_NOISES, width), np.float32)

    def picture(self, number: int) -> bytes:
        return self._real.files[self._template(number)[1]].read_bytes() + b"%020d" % number

    def preprocess(
        self, pictures: Mapping[str, bytes], side: int, read: bool = True
    ) -> Iterator[dict[str, DecodedPicture]]:
        if pictures:
            time.sleep(self._seconds * len(pictures))
            yield {key: self._decoded(int(data[-_DIGITS:])) for key, data in pictures.items()}

    def wait_until_loaded(self) -> None:
        pass

    def describe(self) -> Manifest:
        return MANIFEST

    def analyze(self, subjects: Sequence[Subject]) -> Analyses:
        """Turning signs moves a round of the real templates elsewhere, and keeps their cosines."""
        numbers = np.array([each.frames[0] if each.frames else 0 for each in subjects])
        rounds, rows = np.array([self._template(number) for number in numbers.tolist()]).T
        pictures, texts, templates, *scores = (part[rows] for part in self._real.analyses.arrays())

        def moved(vectors: np.ndarray) -> np.ndarray:
            signs, noise = (self._noise[n % _NOISES, : vectors.shape[1]] for n in (rounds, numbers))
            blend = _LIKENESS * vectors + noise * np.sqrt((1 - _LIKENESS**2) / vectors.shape[1])
            return np.sign(signs) * blend / np.linalg.norm(blend, axis=1, keepdims=True)

        return Analyses(MANIFEST.version, moved(pictures), texts, moved(templates), *scores)

    def _template(self, number: int) -> tuple[int, int]:
        """Its round and its real meme. The earliest templates are the most used."""
        era, place = divmod(original_of(number), ERA)
        nth = int(place // 5 * (random.Random(place).random() ** 3 if place % 5 else 1))
        round_, row = divmod(nth, len(self._real.files))
        return era * 137 + round_, row

    def _decoded(self, serial: int) -> DecodedPicture:
        """Each line keeps its place and length, and takes words from somewhere in real captions."""
        number = original_of(serial)
        real, chance = self._real.decoded[self._template(number)[1]], random.Random(number)
        starts = [chance.randrange(len(self._words)) for _ in real.reading.lines]
        lines = tuple(
            " ".join(self._words[start : start + len(line.split())])
            for start, line in zip(starts, real.reading.lines, strict=True)
        )
        reading = replace(real.reading, lines=lines)
        own = {"frames": [number], "preview": real.preview + b"%d" % serial}
        own |= {"decode_seconds": 0, "ocr_seconds": 0}
        return replace(real, caption=" ".join(lines), reading=reading, **own)


if __name__ == "__main__":
    replay = Replay(Path(sys.argv[1]), float(sys.argv[2]))
    run_worker(load_settings(), replay, replay, replay)
