"""Put lines of text in the order that a person would read them."""

import numpy as np


def reading_order(boxes: np.ndarray) -> list[int]:
    """Order quadrilaterals, shaped (n, 4, 2) clockwise from the top left.

    Lines stacked closely form a block, such as a speech bubble or one panel's caption. Blocks go
    top to bottom, and left to right where they stand side by side.
    """
    if len(boxes) == 0:
        return []
    level = _levelled(boxes)
    left, right = level[:, :, 0].min(1), level[:, :, 0].max(1)
    top, bottom = level[:, :2, 1].mean(1), level[:, 2:, 1].mean(1)
    height = bottom - top
    smaller = np.minimum.outer(height, height)
    gap_x = np.maximum.outer(left, left) - np.minimum.outer(right, right)
    gap_y = np.maximum.outer(top, top) - np.minimum.outer(bottom, bottom)
    stacked = (gap_x < -0.5 * smaller) & (gap_y < 0.6 * smaller)
    blocks = [
        [block[i] for i in _by_rows(left[block], top[block], bottom[block])]
        for block in _connected(stacked)
    ]
    order = _by_rows(
        np.array([left[block].min() for block in blocks]),
        np.array([top[block].min() for block in blocks]),
        np.array([bottom[block].max() for block in blocks]),
    )
    return [line for index in order for line in blocks[index]]


def _levelled(boxes: np.ndarray) -> np.ndarray:
    """Undo the tilt that the lines share."""
    along = boxes[:, 1] - boxes[:, 0]
    angle = np.median(np.arctan2(along[:, 1], along[:, 0]))
    cos, sin = np.cos(angle), np.sin(angle)
    return boxes @ np.array([[cos, -sin], [sin, cos]])


def _connected(touching: np.ndarray) -> list[list[int]]:
    free = np.ones(len(touching), bool)
    groups = []
    while free.any():
        group = [int(free.argmax())]
        free[group] = False
        for member in group:
            joining = np.flatnonzero(touching[member] & free)
            free[joining] = False
            group.extend(joining.tolist())
        groups.append(group)
    return groups


def _by_rows(left: np.ndarray, top: np.ndarray, bottom: np.ndarray) -> list[int]:
    rows: list[list[int]] = []
    for index in np.argsort(top).tolist():
        first = rows[-1][0] if rows else index
        shared = min(bottom[first], bottom[index]) - top[index]
        if rows and shared > 0.5 * min(bottom[first] - top[first], bottom[index] - top[index]):
            rows[-1].append(index)
        else:
            rows.append([index])
    return [index for row in rows for index in sorted(row, key=left.__getitem__)]
