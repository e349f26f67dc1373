"""Separate a caption's lines from marginal ones: watermarks and a screenshot's interface."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from memesift_models.ocr.reader import Place, Reading
from memesift_workers.domain.messages import clean

# Matches a user's handle, a web address or a forum's name.
HANDLE = re.compile(
    r"[@©®] ?\w[\w.]*|\b9gag\b|\b[a-z]{2,}\.[a-z]{2,}\.[a-z]{2,}\b|"
    r"\b[ru]/\w+|\bwww\.\S+|\S*\w[.,] ?(?:com|net|org|io|co|tv|me|ru|uk)\b\S*|\w+_\w+",
    re.IGNORECASE,
)
NEGATION = re.compile(r"no|not|never|none|nobody|cannot|\w+n't|(?:ca|do|wo|is|are|did|was|does)nt")

_COUNT = re.compile(r"\d+(?:k|m|h|d|w|s|g|am|pm|hrs?|min)?")
# Words that meme sites and pages have in their names.
_SITE_WORDS = """twitter instagram facebook reddit tiktok tumblr imgur imgflip mematic ifunny 9gag
    meme memes generator funny dank daily official page lol humor""".split()  # noqa: SIM905
# Those, and the words that apps show around a post.
_INTERFACE_WORDS = frozenset(
    _SITE_WORDS
    + """like likes liked comment comments share shares shared reply replies retweet retweets
    retweeted repost reposts tweet tweets quote quotes follow following followers post posts
    posted by ago view views all hour hours minute minutes mins day days week weeks just now
    today yesterday am pm save saved send award awards vote votes upvote upvotes upvoted points
    more see add a write and others join subscribe sponsored home search back menu for on at in
    from via with made created credit source lte wifi iphone android web app ig fb jan feb mar apr
    may jun jul aug sep oct nov dec""".split()  # noqa: SIM905
)
_SITE = re.compile(f"(?i:{'|'.join(_SITE_WORDS)})")
# Matches what makes a word look like an account's name: a site's word, a digit or an inner capital.
_NAME = re.compile(f"{_SITE.pattern}|[0-9]|[a-z][A-Z]")
# A word, or two characters of a script that puts no spaces between its words.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\W_{_UNSPACED}]+(?:'\w+)?")
_SMALL = 0.75
_INTERFACE_HEIGHT = 0.085
_BORDER = 0.2
_TOUCHING = 0.012


class Line(NamedTuple):
    """One line of text that OCR found. `marginal` is true if it is not part of the caption."""

    text: str
    marginal: bool = False
    cut: bool = False
    """True if the line touches the picture's edge, so a crop may have removed part of it."""
    box: Sequence[float] | None = None
    """The line's `Place`, in fractions of the picture's width and height."""


def sort_lines(reading: Reading, size: tuple[int, int]) -> list[Line]:
    """Classify each line that OCR read as caption or margin.

    If much of the text was unreadable, the unread lines are appended with empty text. If the reader
    gave no positions, a line is marginal only when it has a handle and no content words.
    """
    texts, places = clean(list(reading.lines)), reading.places
    unread = [Line("", box=_box(place, size)) for place in reading.unread_places * reading.unread]
    if not places:
        return [Line(t, bool(HANDLE.search(t)) and not _content_words(t)) for t in texts] + unread
    tallest = max(place.height for place in places)
    candidates = [
        _may_be_marginal(*each, tallest, size) for each in zip(texts, places, strict=True)
    ]
    caption_places = [
        place for place, is_candidate in zip(places, candidates, strict=True) if not is_candidate
    ]
    lines = [
        Line(
            text,
            is_candidate
            and bool(
                HANDLE.search(text) or not any(_stacked(place, other) for other in caption_places)
            ),
            _distance_to_edge(place, size) <= _TOUCHING,
            _box(place, size),
        )
        for text, place, is_candidate in zip(texts, places, candidates, strict=True)
    ]
    return confirm_margins(lines + unread)


def confirm_margins(lines: Sequence[Line]) -> list[Line]:
    """Keep as margins only the lines whose words show that they are a watermark or an interface.

    A line's size and place are never enough, whatever its language: a short caption may stand
    anywhere. Words beside a handle or a name are margin only if the picture has another caption.
    """
    has_caption = any(line.text and not line.marginal for line in lines)

    def is_margin(text: str) -> bool:
        content, has_handle = _content_words(text), bool(HANDLE.search(text))
        if not content:
            return has_handle or len(lines) > 1 or bool(_SITE.search(text))
        return has_caption and (has_handle or (len(content) == 1 and bool(_NAME.search(text))))

    return [line._replace(marginal=line.marginal and is_margin(line.text)) for line in lines]


def margin_words(lines: Sequence[Line]) -> str:
    """Return the marginal lines and handles, which may differ between copies of one meme.

    A decision on a copy group does not cover these words.
    """
    parts = ([line.text] if line.marginal else HANDLE.findall(line.text) for line in lines)
    return " ".join(part for found in parts for part in found)


def _may_be_marginal(text: str, place: Place, tallest: float, size: tuple[int, int]) -> bool:
    """Tell whether a line's words, size and position suggest a watermark or an interface."""
    content, small = _content_words(text), place.height <= _SMALL * tallest
    if any(map(NEGATION.fullmatch, content)):
        return False
    near_border = _distance_to_edge(place, size) <= _TOUCHING * 4 or not (
        _BORDER < (place.top + place.bottom) / 2 / size[1] < 1 - _BORDER
    )
    modest = small or place.height <= _INTERFACE_HEIGHT * size[0]
    if HANDLE.search(text):
        return not content or (modest and len(content) <= (3 if near_border and small else 1))
    centred = abs(place.left + place.right - size[0]) < 0.06 * size[0]
    if centred and not (small and (not content or _COUNT.search(text))):
        return False  # a centred line is a caption, even if it has only interface words
    if not content:
        return small or (modest and near_border)
    # A header such as "jokesdaily Follow" may be as tall as a screenshot's small caption.
    is_header = len(content) == 1 < len(text.split()) and bool(_NAME.search(content[0]))
    if is_header and modest and near_border:
        return True
    return small and (near_border or bool(_SITE.search(text)))


def _box(place: Place, size: tuple[int, int]) -> list[float]:
    return [round(at / side, 4) for at, side in zip(place, (*size, *size, size[1]), strict=True)]


def _content_words(text: str) -> list[str]:
    """Return a line's words, leaving out handles, interface words and counters such as "12k"."""
    words = _WORD.findall(HANDLE.sub(" ", text).lower())
    return [word for word in words if word not in _INTERFACE_WORDS and not _COUNT.fullmatch(word)]


def _stacked(one: Place, other: Place) -> bool:
    """Tell whether two lines are of similar height, with one directly under the other."""
    gap = max(one.top, other.top) - min(one.bottom, other.bottom)
    overlap = min(one.right, other.right) > max(one.left, other.left)
    return overlap and gap < 0.3 * one.height and _SMALL < one.height / other.height < 1 / _SMALL


def _distance_to_edge(place: Place, size: tuple[int, int]) -> float:
    """Return the gap between a line and the nearest edge, as a fraction of the shorter side."""
    width, height = size
    return min(place.left, width - place.right, place.top, height - place.bottom) / min(size)
