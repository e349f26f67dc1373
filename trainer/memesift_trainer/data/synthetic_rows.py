"""Generate the synthetic rows that a recipe asks for. Drawn pictures are kept in the cache."""

import hashlib
import json
import random
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rich.progress import track

from memesift_core.cache import cached
from memesift_core.hardware import cores
from memesift_trainer.data.rows import Row
from memesift_trainer.recipes.recipe import Made
from memesift_trainer.synthetic.sentences import sentence

_WORDS = 24
# Raise it when a change to the drawing outdates cached pictures.
_REVISION = 1

# The captions to draw on one picture, each with its labels.
_Captions = list[tuple[str, dict[str, str]]]


def synthetic_rows(spec: Made, table: Sequence[Row]) -> list[Row]:
    """Generate sentences if `table` is empty, and otherwise memes drawn on its pictures."""
    rng = random.Random(spec.model_dump_json())
    if not table:
        drawn = (sentence(rng, spec.kinds) for _ in range(spec.count))
        return [Row("a made sentence", text, values=labels) for text, labels in drawn]
    bases = rng.sample(table, min(spec.count, len(table)))
    plans = [list(_plan(spec, base, table, rng)) for base in bases]
    key = hashlib.sha256(json.dumps([_REVISION, spec.edits, plans]).encode())
    for base in bases:
        key.update(base.picture_bytes())
    folder = cached(f"drawn/{key.hexdigest()[:24]}", lambda to: _draw(bases, plans, spec.edits, to))
    return [
        Row("a made meme", text, folder / f"{n}-{m}.jpg", labels, origin=base.image)
        for n, (base, plan) in enumerate(zip(bases, plans, strict=True))
        for m, (text, labels) in enumerate(plan)
    ]


def _plan(
    spec: Made, base: Row, table: Sequence[Row], rng: random.Random
) -> Iterator[tuple[str, dict[str, str]]]:
    for kind in spec.captions:
        if kind == "sentence":
            text, labels = sentence(rng, spec.kinds)
            yield text, labels | {"harm": max(labels.values())}
        else:
            lender = base if kind == "own" else rng.choice(table)
            yield " ".join(lender.text.split()[:_WORDS]), base.values if kind == "own" else {}


def _draw(bases: Sequence[Row], plans: Sequence[_Captions], edits: int, folder: Path) -> None:
    from memesift_trainer.synthetic.draw import with_caption, without_caption
    from memesift_trainer.synthetic.reposts import repost

    def draw(n: int) -> None:
        rng, bare = random.Random(n), without_caption(bases[n].frame())
        for m, (text, _) in enumerate(plans[n]):
            meme = repost(with_caption(bare, text, rng), rng, rng.randint(0, edits))
            meme.save(folder / f"{n}-{m}.jpg", quality=85)

    with ThreadPoolExecutor(cores()) as threads:
        list(track(threads.map(draw, range(len(bases))), "Drawing memes", len(bases)))
