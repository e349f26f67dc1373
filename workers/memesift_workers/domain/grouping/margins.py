"""Tell a caption's lines from a watermark's or a screenshot frame's."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from memesift_models.ocr.reader import Place, Reading
from memesift_models.text.spelling import is_word
from memesift_workers.domain.events import clean

# A handle, an address or a forum's name.
HANDLE = re.compile(
    r"[@©®] ?\w[\w.]*|\b9gag\b|\b[a-z]{2,}\.[a-z]{2,}\.[a-z]{2,}\b|"
    r"\b[ru]/\w+|\bwww\.\S+|\S*\w[.,] ?(?:com|net|org|io|co|tv|me|ru|uk)\b\S*|\w+_\w+",
    re.IGNORECASE,
)
NEGATION = re.compile(r"no|not|never|none|nobody|cannot|\w+n't|(?:ca|do|wo|is|are|did|was|does)nt")

_COUNT = re.compile(r"\d+(?:k|m|h|d|w|s|g|am|pm|hrs?|min)?")
# What apps write around a post, and what meme sites call themselves.
_FURNITURE = frozenset(
    """like likes liked comment comments share shares shared reply replies retweet retweets
    retweeted repost reposts tweet tweets quote quotes follow following followers post posts
    posted by ago view views all hour hours minute minutes mins day days week weeks just now
    today yesterday am pm save saved send award awards vote votes upvote upvotes upvoted points
    more see add a write and others join subscribe sponsored home search back menu for on at in
    from via with made created credit source lte wifi iphone android web app twitter instagram
    ig facebook fb reddit tiktok tumblr imgur imgflip mematic ifunny 9gag meme memes generator
    funny dank daily official page lol humor jan feb mar apr may jun jul aug sep oct nov
    dec""".split()  # noqa: SIM905
)
_SMALL = 0.75
_FURNITURE_HEIGHT = 0.085
_RIM = 0.2
_TOUCHING = 0.012


class Line(NamedTuple):
    text: str
    marginal: bool = False
    cut: bool = False
    """It runs into the picture's edge, so a crop may have taken some of it."""
    box: Sequence[float] | None = None
    """Its `Place`, in fractions of the picture's width and height."""


def sort_lines(reading: Reading, size: tuple[int, int]) -> list[Line]:
    """Where much was unread, those lines follow, without text.

    Without places, only a line that is nothing but a mark is marginal.
    """
    texts, places = clean(list(reading.lines)), reading.places
    unread = [Line("", box=_box(place, size)) for place in reading.unread_places * reading.unread]
    if not places:
        return [Line(t, bool(HANDLE.search(t)) and not _own_words(t)) for t in texts] + unread
    tallest = max(place.height for place in places)
    doubtful = [_may_be_marginal(*each, tallest, size) for each in zip(texts, places, strict=True)]
    sure = [place for place, doubt in zip(places, doubtful, strict=True) if not doubt]
    return [
        Line(
            text,
            doubt
            and bool(HANDLE.search(text) or not any(_stacked(place, other) for other in sure)),
            _distance_to_edge(place, size) <= _TOUCHING,
            _box(place, size),
        )
        for text, place, doubt in zip(texts, places, doubtful, strict=True)
    ] + unread


def margin_words(lines: Sequence[Line]) -> str:
    """All that one copy may say and another not. No decision on a group vouches for it."""
    parts = ([line.text] if line.marginal else HANDLE.findall(line.text) for line in lines)
    return " ".join(part for own in parts for part in own)


def _may_be_marginal(text: str, place: Place, tallest: float, size: tuple[int, int]) -> bool:
    own, small = _own_words(text), place.height <= _SMALL * tallest
    common = sum(len(word) > 1 and is_word(word) for word in own)
    if any(map(NEGATION.fullmatch, own)):
        return False
    on_rim = _distance_to_edge(place, size) <= _TOUCHING * 4 or not (
        _RIM < (place.top + place.bottom) / 2 / size[1] < 1 - _RIM
    )
    modest = small or place.height <= _FURNITURE_HEIGHT * size[0]
    if HANDLE.search(text):
        return not own or (modest and len(own) <= (3 if on_rim and small else 1))
    centred = abs(place.left + place.right - size[0]) < 0.06 * size[0]
    if centred and not (small and (not own or _COUNT.search(text))):
        return False  # as captions are, even those in an app's own words
    if not own:
        return small or (modest and on_rim)
    return len(own) <= 2 and common <= small and modest and (on_rim or (small and not common))


def _box(place: Place, size: tuple[int, int]) -> list[float]:
    return [round(at / side, 4) for at, side in zip(place, (*size, *size, size[1]), strict=True)]


def _own_words(text: str) -> list[str]:
    words = re.findall(r"[^\W_]+(?:'\w+)?", HANDLE.sub(" ", text).lower())
    return [word for word in words if word not in _FURNITURE and not _COUNT.fullmatch(word)]


def _stacked(one: Place, other: Place) -> bool:
    """Whether two lines are set alike, one right under the other."""
    gap = max(one.top, other.top) - min(one.bottom, other.bottom)
    overlap = min(one.right, other.right) > max(one.left, other.left)
    return overlap and gap < 0.3 * one.height and _SMALL < one.height / other.height < 1 / _SMALL


def _distance_to_edge(place: Place, size: tuple[int, int]) -> float:
    width, height = size
    return min(place.left, width - place.right, place.top, height - place.bottom) / min(size)
