"""Settle by sight what vectors and OCR leave in doubt."""

import io
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from memesift_workers.domain.grouping.margins import Line

cv2.setNumThreads(0)  # the cores are the readers' and the models'

_POINTS = 700
_LEAST_MATCHES = 25
_LEAST_LINE = 11
_LEAST_INSIDE = 0.6
_LEAST_LIKENESS = 0.55
# Added to both sides' variance, so that two flat patches agree and noise is no evidence.
_FLAT = 120
_COARSE_SIDE, _MARKS_SIDE = 220, 132
_WINDOW = 15
_LEAST_TELLING = 0.02
_ALIKE_WINDOW = 0.7
_SAME_PICTURE = 0.3


class Preview(NamedTuple):
    preview: bytes
    lines: Sequence[Line]


class _Marks(NamedTuple):
    """Distinctive points. Finding them is most of the cost of a comparison."""

    places: np.ndarray
    looks: np.ndarray


def letters_agree(one: Preview, other: Preview) -> bool:
    """Whether two previews, laid over each other, agree in every letter that either has."""
    first, second = _grey(one.preview), _grey(other.preview)
    onto_second = _alignment(_marks(first, first), _marks(second, second), _LEAST_MATCHES, 1.5)
    return (
        onto_second is not None
        and _agree(first, one.lines, second, onto_second)
        and _agree(second, other.lines, first, cv2.invertAffineTransform(onto_second))
    )


def pictures_agree(one: Preview, other: Preview) -> bool:
    """Whether two previews agree outside their words, as they stand or once aligned."""
    first, second = _coarse(one.preview), _coarse(other.preview)
    bare = [_outside(each.lines, grey) for each, grey in ((one, first), (other, second))]

    def agree(onto_second: np.ndarray | None) -> bool:
        if onto_second is None:
            return False
        laid, visible = (_laid(each, onto_second, first) for each in (second, bare[1]))
        likeness, spread = _likeness(first, laid, 1.2, (_WINDOW, _WINDOW))
        clear = cv2.erode(bare[0] & visible, np.ones((_WINDOW, _WINDOW), np.uint8)) > 0
        telling = clear & (spread > _FLAT)
        if (
            telling.mean() < _LEAST_TELLING
        ):  # words cover it or it is flat, so only its tone can tell
            return not clear.any() or bool(np.median(cv2.absdiff(first, laid)[clear]) < 40)
        return bool((likeness[telling] > _ALIKE_WINDOW).mean() >= _SAME_PICTURE)

    stretch = np.diag(np.divide(second.shape, first.shape)[::-1]) @ np.eye(2, 3)
    if agree(stretch):
        return True
    ours, theirs = _coarse_marks(one.preview), _coarse_marks(other.preview)
    return agree(_alignment(ours, theirs, _LEAST_MATCHES // 3, 2))


def _grey(preview: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(preview)).convert("L"))


@lru_cache(128)
def _coarse(preview: bytes) -> np.ndarray:
    return _reduced(_grey(preview), _COARSE_SIDE)


@lru_cache(128)
def _coarse_marks(preview: bytes) -> _Marks:
    return _marks(_coarse(preview), _reduced(_coarse(preview), _MARKS_SIDE))


def _reduced(grey: np.ndarray, side: int) -> np.ndarray:
    scale = min(1, side / np.sqrt(grey.size))
    size = [max(2, round(side * scale)) for side in grey.shape[::-1]]
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)


def _outside(lines: Sequence[Line], grey: np.ndarray) -> np.ndarray:
    mask = np.ones_like(grey)
    for line in lines:
        if line.box:
            mask[_region(line.box, grey)] = 0
    return mask


def _region(box: Sequence[float], grey: np.ndarray) -> tuple[slice, slice]:
    left, top, right, bottom = (
        (np.array(box[:4]) * (grey.shape[::-1] * 2)).round().astype(int).clip(0)
    )
    return slice(top, bottom), slice(left, right)


def _laid(other: np.ndarray, onto: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """`other` as it lies over `picture`, and zero where it does not reach."""
    return cv2.warpAffine(
        other, onto, picture.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    )


def _marks(grey: np.ndarray, searched: np.ndarray) -> _Marks:
    """Found in `searched`, which may be a smaller copy, and placed in `grey`."""
    if min(grey.shape) < 64:
        return _Marks(np.empty(0), np.empty(0))
    points, looks = cv2.SIFT.create(_POINTS).detectAndCompute(searched, None)
    scale = np.divide(grey.shape, searched.shape)[::-1]
    return _Marks(np.reshape([each.pt for each in points], (-1, 2)) * scale, looks)


def _alignment(ours: _Marks, theirs: _Marks, least: int, slack: float) -> np.ndarray | None:
    if min(len(ours.places), len(theirs.places)) < least:
        return None
    pairs = cv2.BFMatcher().knnMatch(ours.looks, theirs.looks, k=2)
    sure = [best for best, next_best in pairs if best.distance < 0.75 * next_best.distance]
    if len(sure) < least:
        return None
    source = ours.places[[each.queryIdx for each in sure]]
    target = theirs.places[[each.trainIdx for each in sure]]
    matrix, fitting = cv2.estimateAffine2D(source, target, ransacReprojThreshold=slack)
    return matrix if matrix is not None and fitting.sum() >= least else None


def _agree(picture: np.ndarray, lines: Sequence[Line], other: np.ndarray, onto: np.ndarray) -> bool:
    laid = _laid(other, onto, picture)
    covered = _laid(np.full_like(other, 255), onto, picture) == 255
    for line in lines:
        if line.marginal:
            continue
        if line.box is None:
            return False
        region, height = _region(line.box, picture), line.box[4] * len(picture)
        inside = covered[region]
        if height < _LEAST_LINE or not inside.size or inside.mean() < _LEAST_INSIDE:
            return False
        if np.count_nonzero(~inside.any(0)) > height:  # a word's width is out of sight
            return False
        ours = picture[region]
        theirs, letter = (
            np.where(inside, laid[region], ours),
            (round(height / 2), round(0.8 * height)),
        )
        if _likeness(ours, theirs, max(0.8, height / 30), letter)[0].min() < _LEAST_LIKENESS:
            return False
    return True


def _likeness(
    ours: np.ndarray, theirs: np.ndarray, blur: float, window: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """For the window around each pixel: the two sides' correlation, and their summed variance."""
    ours, theirs = (
        cv2.GaussianBlur(each.astype(np.float32), (0, 0), blur) for each in (ours, theirs)
    )

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, window)

    own, other = mean(ours), mean(theirs)
    together = mean(ours * theirs) - own * other
    spread = mean(ours**2) - own**2 + mean(theirs**2) - other**2
    return (2 * together + _FLAT) / (spread + _FLAT), spread
