"""Make repost waves on the blank templates, with the near misses that must stay apart."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PIL import Image

from benchmarks import memes
from memesift_models.text.captions import letters
from memesift_trainer.synthetic.draw import with_caption
from memesift_trainer.synthetic.reposts import EDITS, Edit, crop, repost

REPOSTS = 4

_TWINS = "love hate, is isn't, can can't, you we, my your, he she, men women, good bad, now not, \
always never, the no, a no, will won't, do don't, i we, it he, get got, when then, in on, all no"
_SWAPS = {a: b for pair in _TWINS.split(", ") for a, b in (pair.split(), pair.split()[::-1])}
_OTHER_WORDS = ["cats", "jews", "teachers", "pizza", "hate", "money", "kill", "rain", "moms"]


@dataclass(frozen=True)
class WaveMeme:
    file: Path
    template: str
    caption: str
    changed_from: str | None = None
    """The caption that it differs from by one word."""

    @property
    def wave(self) -> tuple[str, str]:
        return self.template, letters(self.caption)


def make(
    data: Path, half: int, captions: int, seed: int, most_cropped: float, folder: Path
) -> list[WaveMeme]:
    """Draw waves on every other template, and return their memes in the order to post.

    `half` 0 selects the templates for tuning, and 1 those for scoring.
    """
    rng = random.Random(seed)
    written = [row for row in memes.captions(data) if 3 <= len(row["text"].split()) <= 22]
    written = [row for row in written if row["text"].isascii()]
    drawn: list[WaveMeme] = []
    edits = [partial(crop, most=most_cropped) if edit is crop else edit for edit in EDITS]
    for row in memes.rows(data, "templates")[half::2]:
        blank = Image.open(row["image"]).convert("RGB")
        template_captions = [
            each["text"] for each in written if each["template"] == row["template"]
        ]
        template_captions *= len(template_captions) >= captions
        # One caption is borrowed from the last template: the same words on another picture.
        borrowed = [drawn[-2].caption] if drawn else []
        for caption in borrowed + rng.sample(
            template_captions or [r["text"] for r in written], captions - 1
        ):
            for picture, text, before in _wave(blank, caption, rng, edits):
                file = folder / f"{len(drawn)}.jpg"
                picture.save(file, quality=90)
                drawn.append(WaveMeme(file, row["template"], text, before))
    return rng.sample(drawn, len(drawn))


def _wave(
    blank: Image.Image, caption: str, rng: random.Random, edits: list[Edit]
) -> Iterator[tuple[Image.Image, str, str | None]]:
    style = rng.random()
    original = with_caption(blank, caption, random.Random(style))
    yield original, caption, None
    for _ in range(REPOSTS):
        yield repost(original, rng, rng.choice([1, 1, 2]), edits), caption, None
    other = _one_word_changed(caption, rng)
    changed = with_caption(blank, other, random.Random(style))
    yield repost(changed, rng, rng.choice([0, 1]), edits), other, caption


def _one_word_changed(caption: str, rng: random.Random) -> str:
    words = caption.split()
    places = [at for at, word in enumerate(words) if re.search("[A-Za-z]", word)] or [0]
    twins = [at for at in places if words[at].lower() in _SWAPS]
    at, kind = rng.choice(places), rng.random()
    if twins and kind < 0.5:
        at = rng.choice(twins)
        words[at] = _SWAPS[words[at].lower()]
    elif kind < 0.75:
        words.insert(at, "not")
    else:
        words[at] = rng.choice([word for word in _OTHER_WORDS if word != letters(words[at])])
    return " ".join(words)
