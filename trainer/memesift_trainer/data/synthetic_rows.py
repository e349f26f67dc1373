"""Make the rows that a recipe asks for. Drawn pictures are kept in the cache."""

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

# A caption, and the labels that go with it.
_Plan = list[tuple[str, dict[str, str]]]


def make_rows(made: Made, table: Sequence[Row]) -> list[Row]:
    chance = random.Random(made.model_dump_json())
    if not table:
        drawn = (sentence(chance, made.kinds) for _ in range(made.count))
        return [Row("a made sentence", text, values=labels) for text, labels in drawn]
    bases = chance.sample(table, min(made.count, len(table)))
    plans = [list(_plan(made, base, table, chance)) for base in bases]
    key = hashlib.sha256(json.dumps([_REVISION, made.edits, plans]).encode())
    for base in bases:
        key.update(base.picture_bytes())
    folder = cached(f"drawn/{key.hexdigest()[:24]}", lambda to: _draw(bases, plans, made.edits, to))
    return [
        Row("a made meme", text, folder / f"{n}-{m}.jpg", labels, origin=base.image)
        for n, (base, plan) in enumerate(zip(bases, plans, strict=True))
        for m, (text, labels) in enumerate(plan)
    ]


def _plan(
    made: Made, base: Row, table: Sequence[Row], chance: random.Random
) -> Iterator[tuple[str, dict[str, str]]]:
    for kind in made.captions:
        if kind == "sentence":
            text, labels = sentence(chance, made.kinds)
            yield text, labels | {"harm": max(labels.values())}
        else:
            lender = base if kind == "own" else chance.choice(table)
            yield " ".join(lender.text.split()[:_WORDS]), base.values if kind == "own" else {}


def _draw(bases: Sequence[Row], plans: Sequence[_Plan], edits: int, folder: Path) -> None:
    from memesift_trainer.synthetic.draw import with_caption, without_caption
    from memesift_trainer.synthetic.reposts import repost

    def draw(n: int) -> None:
        chance, bare = random.Random(n), without_caption(bases[n].frame())
        for m, (text, _) in enumerate(plans[n]):
            meme = repost(with_caption(bare, text, chance), chance, chance.randint(0, edits))
            meme.save(folder / f"{n}-{m}.jpg", quality=85)

    with ThreadPoolExecutor(cores()) as threads:
        list(track(threads.map(draw, range(len(bases))), "Drawing memes", len(bases)))
