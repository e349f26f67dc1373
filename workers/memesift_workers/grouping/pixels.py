"""Settle by sight whether two memes say the same, where OCR read them differently."""

from collections.abc import Sequence

import cv2
import numpy as np

from memesift_workers.grouping.margins import Line

_POINTS = 700
_LEAST_MATCHES = 25
_LEAST_LINE = 11
_LEAST_INSIDE = 0.6
_LEAST_LIKENESS = 0.55
# Added to both sides' variance, so that two flat patches agree and noise is no evidence.
_FLAT = 120


def look_the_same(
    one: bytes, one_lines: Sequence[Line], other: bytes, other_lines: Sequence[Line]
) -> bool:
    """Whether two previews, laid over each other, agree in every letter that either has."""
    first, second = (
        cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE) for jpeg in (one, other)
    )
    assert first is not None and second is not None
    onto_second = _alignment(first, second)
    return (
        onto_second is not None
        and _agree(first, one_lines, second, onto_second)
        and _agree(second, other_lines, first, cv2.invertAffineTransform(onto_second))
    )


def _alignment(first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
    if min(*first.shape, *second.shape) < 64:
        return None
    finder = cv2.SIFT.create(_POINTS)
    (ours, our_marks), (theirs, their_marks) = (
        finder.detectAndCompute(p, None) for p in (first, second)
    )
    if min(len(ours), len(theirs)) < _LEAST_MATCHES:
        return None
    pairs = cv2.BFMatcher().knnMatch(our_marks, their_marks, k=2)
    sure = [best for best, next_best in pairs if best.distance < 0.75 * next_best.distance]
    if len(sure) < _LEAST_MATCHES:
        return None
    ends = [(ours[each.queryIdx].pt, theirs[each.trainIdx].pt) for each in sure]
    source, target = np.array(ends, np.float32).transpose(1, 0, 2).copy()
    matrix, fitting = cv2.estimateAffine2D(source, target, ransacReprojThreshold=1.5)
    return matrix if matrix is not None and fitting.sum() >= _LEAST_MATCHES else None


def _agree(picture: np.ndarray, lines: Sequence[Line], other: np.ndarray, onto: np.ndarray) -> bool:
    size, backwards = picture.shape[::-1], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid = cv2.warpAffine(other, onto, size, flags=backwards, borderMode=cv2.BORDER_REPLICATE)
    covered = cv2.warpAffine(np.ones_like(other), onto, size, flags=backwards) > 0
    for line in lines:
        if line.marginal:
            continue
        if line.box is None:
            return False
        left, top, right, bottom, height = np.multiply(line.box, (*size, *size, size[1])).round()
        region = np.s_[max(0, int(top)) : int(bottom), max(0, int(left)) : int(right)]
        inside = covered[region]
        if height < _LEAST_LINE or not inside.size or inside.mean() < _LEAST_INSIDE:
            return False
        if np.count_nonzero(~inside.any(0)) > height:  # a word's width is out of sight
            return False
        ours = picture[region].astype(np.float32)
        if _least_likeness(ours, np.where(inside, laid[region], ours), height) < _LEAST_LIKENESS:
            return False
    return True


def _least_likeness(ours: np.ndarray, theirs: np.ndarray, height: float) -> float:
    """The lowest correlation in any window of about a letter's size."""
    ours, theirs = (
        cv2.GaussianBlur(each, (0, 0), max(0.8, height / 30)) for each in (ours, theirs)
    )
    window = (round(0.5 * height), round(0.8 * height))

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, window)

    own, other = mean(ours), mean(theirs)
    together = mean(ours * theirs) - own * other
    spreads = mean(ours**2) - own**2 + mean(theirs**2) - other**2
    return float(((2 * together + _FLAT) / (spreads + _FLAT)).min())
