"""Make a sentence look like a caption that OCR has read, or that dodges a filter."""

import random
import re

from memesift_trainer.synthetic.sentences import swap_group

# Marks of the data sets' own sites, which no caption carries.
_SITE_MARKS = re.compile(r"@\w+|https?://\S+|\bURL\b|\[NAME\]|\[RELIGION\]|&amp;| \|")
_PUNCTUATION = re.compile(r"[^\w\s']")
_LOOKALIKES = dict(zip("aeiosl", "431051", strict=True))
_WATERMARKS = ("imgflip.com", "memegenerator.net", "made with mematic", "quickmeme.com")


def as_caption(text: str, chance: random.Random) -> str:
    text = _SITE_MARKS.sub(" ", text)
    return _PUNCTUATION.sub(" ", text) if chance.random() < 0.5 else text


def with_slips(text: str, chance: random.Random) -> str:
    if chance.random() < 0.2:
        text = swap_group(text, chance)
    if chance.random() < 0.3:
        text = re.sub("['’]", "", text)
    words = as_caption(text, chance).split()
    if words and chance.random() < 0.25:
        at = chance.choices(range(len(words)), [len(word) ** 2 for word in words])[0]
        words[at : at + 2] = [_slip(words[at], "".join(words[at + 1 : at + 2]), chance)]
    if chance.random() < 0.05:
        words.append(chance.choice(_WATERMARKS))
    return " ".join(words)


def _slip(word: str, following: str, chance: random.Random) -> str:
    at = chance.randrange(len(word))
    head, letter, tail = word[:at], word[at], word[at + 1 :]
    return chance.choice(
        [
            f"{word}{following}",
            f"{' '.join(word)} {following}",
            f"{head}{tail[:1]}{letter}{tail[1:]} {following}",
            f"{head}{tail} {following}",
            f"{head} {letter}{tail} {following}",
            f"{head}{_LOOKALIKES.get(letter.lower(), '*')}{tail} {following}",
        ]
    )
