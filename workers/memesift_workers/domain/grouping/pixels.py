"""Compare two previews pixel by pixel, where vectors and OCR cannot tell if they are copies."""

import io
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from memesift_workers.domain.grouping.margins import Line

cv2.setNumThreads(0)  # leave the cores to OCR and the models

_MAX_KEYPOINTS = 700
_MIN_MATCHES = 25
_MIN_LINE_HEIGHT = 11
_MIN_COVERAGE = 0.6
_MIN_LETTER_CORRELATION = 0.55
# Added to both sides' variance, so that two flat patches agree and noise is no evidence.
_FLAT_VARIANCE = 120
_COARSE_SIDE, _KEYPOINT_SIDE = 220, 132
_WINDOW = 15
_MIN_TEXTURED = 0.02
_MIN_WINDOW_CORRELATION = 0.7
_SAME_PICTURE = 0.3


class Preview(NamedTuple):
    """A picture's small JPEG, with the lines of text found in it."""

    preview: bytes
    lines: Sequence[Line]


class _Keypoints(NamedTuple):
    """SIFT keypoints with their descriptors. Finding them is most of a comparison's cost."""

    positions: np.ndarray
    descriptors: np.ndarray


def letters_agree(one: Preview, other: Preview) -> bool:
    """Tell whether two previews, once aligned, show the same letters in every caption line."""
    first, second = _grey(one.preview), _grey(other.preview)
    onto_second = _alignment(
        _keypoints(first, first), _keypoints(second, second), _MIN_MATCHES, 1.5
    )
    return (
        onto_second is not None
        and _lines_agree(first, one.lines, second, onto_second)
        and _lines_agree(second, other.lines, first, cv2.invertAffineTransform(onto_second))
    )


def pictures_agree(one: Preview, other: Preview) -> bool:
    """Tell whether two previews match outside their text, either stretched to fit or aligned."""
    first, second = _coarse(one.preview), _coarse(other.preview)
    masks = [_text_free_mask(each.lines, grey) for each, grey in ((one, first), (other, second))]

    def agree(onto_second: np.ndarray | None) -> bool:
        if onto_second is None:
            return False
        warped, visible = (_warp(each, onto_second, first) for each in (second, masks[1]))
        correlation, variance = _correlation(first, warped, 1.2, (_WINDOW, _WINDOW))
        clear = cv2.erode(masks[0] & visible, np.ones((_WINDOW, _WINDOW), np.uint8)) > 0
        textured = clear & (variance > _FLAT_VARIANCE)
        if textured.mean() < _MIN_TEXTURED:
            # The picture is flat or covered by text, so only brightness can be compared.
            return not clear.any() or bool(np.median(cv2.absdiff(first, warped)[clear]) < 40)
        return bool((correlation[textured] > _MIN_WINDOW_CORRELATION).mean() >= _SAME_PICTURE)

    stretch = np.diag(np.divide(second.shape, first.shape)[::-1]) @ np.eye(2, 3)
    if agree(stretch):
        return True
    ours, theirs = _coarse_keypoints(one.preview), _coarse_keypoints(other.preview)
    return agree(_alignment(ours, theirs, _MIN_MATCHES // 3, 2))


def _grey(preview: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(preview)).convert("L"))


@lru_cache(128)
def _coarse(preview: bytes) -> np.ndarray:
    return _reduced(_grey(preview), _COARSE_SIDE)


@lru_cache(128)
def _coarse_keypoints(preview: bytes) -> _Keypoints:
    return _keypoints(_coarse(preview), _reduced(_coarse(preview), _KEYPOINT_SIDE))


def _reduced(grey: np.ndarray, side: int) -> np.ndarray:
    scale = min(1, side / np.sqrt(grey.size))
    size = [max(2, round(side * scale)) for side in grey.shape[::-1]]
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)


def _text_free_mask(lines: Sequence[Line], grey: np.ndarray) -> np.ndarray:
    """Return a mask that is 1 outside the lines' boxes and 0 inside them."""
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


def _warp(other: np.ndarray, onto: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """Warp `other` into the coordinates of `picture`. Pixels that it does not cover are zero."""
    return cv2.warpAffine(
        other, onto, picture.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    )


def _keypoints(grey: np.ndarray, searched: np.ndarray) -> _Keypoints:
    """Find keypoints in `searched`, which may be a smaller copy, and scale them to `grey`."""
    if min(grey.shape) < 64:
        return _Keypoints(np.empty(0), np.empty(0))
    points, descriptors = cv2.SIFT.create(_MAX_KEYPOINTS).detectAndCompute(searched, None)
    scale = np.divide(grey.shape, searched.shape)[::-1]
    return _Keypoints(np.reshape([each.pt for each in points], (-1, 2)) * scale, descriptors)


def _alignment(
    ours: _Keypoints, theirs: _Keypoints, min_matches: int, tolerance: float
) -> np.ndarray | None:
    """Estimate the affine transform from `ours` to `theirs`, or None if too few points match."""
    if min(len(ours.positions), len(theirs.positions)) < min_matches:
        return None
    pairs = cv2.BFMatcher().knnMatch(ours.descriptors, theirs.descriptors, k=2)
    matches = [best for best, next_best in pairs if best.distance < 0.75 * next_best.distance]
    if len(matches) < min_matches:
        return None
    source = ours.positions[[each.queryIdx for each in matches]]
    target = theirs.positions[[each.trainIdx for each in matches]]
    matrix, inliers = cv2.estimateAffine2D(source, target, ransacReprojThreshold=tolerance)
    return matrix if matrix is not None and inliers.sum() >= min_matches else None


def _lines_agree(
    picture: np.ndarray, lines: Sequence[Line], other: np.ndarray, onto: np.ndarray
) -> bool:
    """Tell whether every caption line of `picture` looks the same in the aligned `other`.

    A line that is too small to compare, or that `other` does not cover, counts as a mismatch.
    """
    warped = _warp(other, onto, picture)
    covered = _warp(np.full_like(other, 255), onto, picture) == 255
    for line in lines:
        if line.marginal:
            continue
        if line.box is None:
            return False
        region, height = _region(line.box, picture), line.box[4] * len(picture)
        inside = covered[region]
        if height < _MIN_LINE_HEIGHT or not inside.size or inside.mean() < _MIN_COVERAGE:
            return False
        if np.count_nonzero(~inside.any(0)) > height:  # a whole word may be cropped away
            return False
        ours = picture[region]
        theirs, letter = (
            np.where(inside, warped[region], ours),
            (round(height / 2), round(0.8 * height)),
        )
        if (
            _correlation(ours, theirs, max(0.8, height / 30), letter)[0].min()
            < _MIN_LETTER_CORRELATION
        ):
            return False
    return True


def _correlation(
    ours: np.ndarray, theirs: np.ndarray, blur: float, window: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the two images' correlation and summed variance in the window around each pixel."""
    ours, theirs = (
        cv2.GaussianBlur(each.astype(np.float32), (0, 0), blur) for each in (ours, theirs)
    )

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, window)

    our_mean, their_mean = mean(ours), mean(theirs)
    covariance = mean(ours * theirs) - our_mean * their_mean
    variance = mean(ours**2) - our_mean**2 + mean(theirs**2) - their_mean**2
    return (2 * covariance + _FLAT_VARIANCE) / (variance + _FLAT_VARIANCE), variance
