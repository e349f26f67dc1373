"""Split examples so that a meme and its copies stay on one side."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from memesift_models.media.hamming import HammingIndex
from memesift_models.media.pdq import usable_hash
from memesift_models.text.captions import letters
from memesift_trainer.data.disk_cache import compute_cached, digest
from memesift_trainer.data.examples import LabelledExample
from memesift_trainer.data.rows import Row

_HELD_OUT_SHARE = 0.2
_ALIKE_CAPTIONS = 0.6
# A run of letters in more captions than this is a stock phrase or a watermark.
_MOST_CAPTIONS = 40


def copy_groups(rows: Sequence[Row]) -> np.ndarray:
    """Number the rows so that those with like captions or like pictures share a number.

    It errs towards joining rows.
    """
    first: dict[object, int] = {}
    links = [
        (index, first.setdefault(key, index))
        for index, row in enumerate(rows)
        for key in (letters(row.text) if not row.origin else None, row.origin or row.image)
        if key
    ]
    if memes := [index for index, row in enumerate(rows) if row.image and not row.origin]:
        meme_rows = [rows[index] for index in memes]
        links += [
            (memes[a], memes[b])
            for a, b in (*_alike_pictures(meme_rows), *_alike_captions(meme_rows))
        ]
    ends = np.array(links, int).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(links)), tuple(ends)), (len(rows), len(rows)))
    return sparse.csgraph.connected_components(graph, directed=False)[1]


def held_out(examples: Sequence[LabelledExample], groups: np.ndarray) -> np.ndarray:
    """Mark the examples that are kept out of training, together with their copies.

    They are the rows that a table holds out, or a fifth of a table that holds out nothing.
    """
    split = {each.source.table for each in examples if each.row.held_out}
    chosen = np.array(
        [
            each.row.held_out
            if each.source.table in split or each.source.is_synthetic
            else _split_hash(each.row) < _HELD_OUT_SHARE
            for each in examples
        ]
    )
    deciding = np.zeros(groups.max() + 1, bool)
    _, firsts = np.unique(groups, return_index=True)
    deciding[groups[firsts]] = chosen[firsts]
    deciding[groups[[each.row.held_out for each in examples]]] = True
    return deciding[groups]


def folds(groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Give each example one of `count` folds, keeping each copy group in one fold."""
    return np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % count


def _split_hash(row: Row) -> float:
    """Map a row to a number from 0 to 1 that is the same in every stage and run."""
    return int(digest(row.image.name if row.image else row.text)[:8], 16) / 16**8


def _alike_pictures(rows: Sequence[Row]) -> list[tuple[int, int]]:
    keys = [digest("pdq", row.picture_bytes()) for row in rows]
    hashes = compute_cached(
        "Finding copies", keys, rows, lambda some: [usable_hash(r.frame()) or b"" for r in some]
    )
    usable = [index for index, bits in enumerate(hashes) if bits]
    near = HammingIndex([hashes[index] for index in usable])
    return [(index, usable[other]) for index in usable for other in near.within(hashes[index])[0]]


def _alike_captions(rows: Sequence[Row]) -> list[tuple[int, int]]:
    runs = TfidfVectorizer(analyzer="char", ngram_range=(8, 8), max_df=_MOST_CAPTIONS)
    try:
        vectors = runs.fit_transform(letters(row.text) for row in rows)
    except ValueError:  # no caption has a run of its own
        return []
    return list(zip(*(vectors @ vectors.T >= _ALIKE_CAPTIONS).nonzero(), strict=True))
