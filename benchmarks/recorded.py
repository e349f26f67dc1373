"""What the readers and the models make of real memes, recorded once in the cache."""

import pickle
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import memes
from memesift.connect import opener
from memesift_core.cache import cached
from memesift_core.settings import Settings
from memesift_models.bundles.bundle import DEFAULT_BUNDLE, Bundle, ServingConfig
from memesift_models.ocr.preprocess import DecodedPicture
from memesift_models.serving.analysis import Analyses, Subject
from memesift_workers.ingest.readers import Readers

MANIFEST = Bundle.open(DEFAULT_BUNDLE).manifest

_COUNT = 1_500


class Recorded(NamedTuple):
    files: list[Path]
    decoded: list[DecodedPicture]
    analyses: Analyses


def recorded(data: Path) -> Recorded:
    def record(folder: Path) -> None:
        files = [row["image"] for row in memes.sample(data, memes.CAPTIONED, _COUNT, seed=1)]
        settings, seen, decoded, parts = Settings(), [], [], []
        analyzer = opener(settings)(ServingConfig.from_settings(settings))
        with closing(Readers(settings)) as readers:
            pictures = {str(file.resolve()): file.read_bytes() for file in files}
            for some in readers.preprocess(pictures, MANIFEST.side):
                for name, picture in some.items():
                    seen.append(Path(name))
                    parts.append(
                        analyzer.analyze([Subject(picture.frames, picture.caption)]).arrays()
                    )
                    decoded.append(replace(picture, frames=[]))
        analyses = Analyses(MANIFEST.version, *map(np.concatenate, zip(*parts, strict=True)))
        (folder / "memes").write_bytes(pickle.dumps(Recorded(seen, decoded, analyses)))

    return pickle.loads((cached(f"recorded/{MANIFEST.version}", record) / "memes").read_bytes())
