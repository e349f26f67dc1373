"""Make a sentence look like a caption that OCR has read, or that dodges a filter."""

import random
import re

from memesift_trainer.synthetic.sentences import swap_group

# Marks of the data sets' own sites, which no caption carries.
_SITE_MARKS = re.compile(r"@\w+|https?://\S+|\bURL\b|\[NAME\]|\[RELIGION\]|&amp;| \|")
_PUNCTUATION = re.compile(r"[^\w\s']")
_LOOKALIKES = dict(zip("aeiosl", "431051", strict=True))
_WATERMARKS = ("imgflip.com", "memegenerator.net", "made with mematic", "quickmeme.com")


def as_caption(text: str, rng: random.Random) -> str:
    """Remove a text's links and user names, and half of the time its punctuation."""
    text = _SITE_MARKS.sub(" ", text)
    return _PUNCTUATION.sub(" ", text) if rng.random() < 0.5 else text


def with_ocr_noise(text: str, rng: random.Random) -> str:
    """Make a text a caption, and at random swap its group, misspell a word or add a watermark."""
    if rng.random() < 0.2:
        text = swap_group(text, rng)
    if rng.random() < 0.3:
        text = re.sub("['’]", "", text)
    words = as_caption(text, rng).split()
    if words and rng.random() < 0.25:
        at = rng.choices(range(len(words)), [len(word) ** 2 for word in words])[0]
        words[at : at + 2] = [_misspell(words[at], "".join(words[at + 1 : at + 2]), rng)]
    if rng.random() < 0.05:
        words.append(rng.choice(_WATERMARKS))
    return " ".join(words)


def _misspell(word: str, following: str, rng: random.Random) -> str:
    at = rng.randrange(len(word))
    head, letter, tail = word[:at], word[at], word[at + 1 :]
    return rng.choice(
        [
            f"{word}{following}",
            f"{' '.join(word)} {following}",
            f"{head}{tail[:1]}{letter}{tail[1:]} {following}",
            f"{head}{tail} {following}",
            f"{head} {letter}{tail} {following}",
            f"{head}{_LOOKALIKES.get(letter.lower(), '*')}{tail} {following}",
        ]
    )
