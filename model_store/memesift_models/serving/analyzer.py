"""Analyze in this process. `scan` and the TorchServe handler both run this."""

from collections.abc import Sequence

import numpy as np

from memesift_models.bundles.adjustments import adjust
from memesift_models.bundles.bundle import Bundle
from memesift_models.bundles.manifest import Manifest
from memesift_models.runtimes.runtime import Runtime
from memesift_models.serving.analysis import Analyses, Subject
from memesift_models.serving.layout_vector import layout_vectors
from memesift_models.text.spelling import for_encoder
from memesift_models.text.tokens import Windows

_BLANK_FRAME = np.zeros((1, 1, 3), np.uint8)
# A text has many close-ups, each without its context, so their risks are raised to this power.
# Only a confident one then counts: 0.95 becomes 0.86, but 0.6 becomes 0.22.
_CLOSE_UP_EXPONENT = 3


class LocalAnalyzer:
    """Scores each frame of a subject with each window of its words.

    The worst pair decides a risk, and a label is the mean over the pairs. A post's text, which
    comes without a picture, is also scored in short windows called close-ups.
    """

    def __init__(self, bundle: Bundle, runtime: Runtime) -> None:
        self._manifest = bundle.manifest
        self._runtime = runtime
        self._windows = Windows(bundle.manifest.encoders)
        heads = bundle.manifest.heads
        for_encoder(
            "loaded", bundle.manifest.encoders
        )  # loads the word list before the first batch
        self._adjustments = bundle.adjustments
        self._is_risk = np.repeat([head.is_risk for head in heads], [head.width for head in heads])

    def describe(self) -> Manifest:
        return self._manifest

    def analyze(self, subjects: Sequence[Subject]) -> Analyses:
        runtime = self._runtime
        wait_for_frames = runtime.start_pictures([f for each in subjects for f in each.frames])
        encoders = self._manifest.encoders
        token_ids = self._windows.ids(
            [for_encoder(subject.words, encoders) for subject in subjects]
        )
        windows = list(map(self._windows.whole, token_ids))
        whole_counts = np.array([len(each) for each in windows])
        for subject, ids, subject_windows in zip(subjects, token_ids, windows, strict=True):
            if not subject.frames:
                subject_windows += self._windows.close_ups(ids)
        wait_for_windows = runtime.start_texts([window for each in windows for window in each])

        has_frames = np.array([len(subject.frames) for subject in subjects])
        frame_counts = np.maximum(has_frames, 1)
        window_counts = np.array([len(each) for each in windows])
        pair_counts = frame_counts * window_counts
        owner = np.repeat(np.arange(len(subjects)), pair_counts)
        nth_frame, nth_window = np.divmod(
            np.arange(len(owner)) - _starts(pair_counts)[owner], window_counts[owner]
        )

        encoded = wait_for_frames()
        frames = np.zeros((frame_counts.sum(), encoded.shape[1]), np.float32)
        frames[np.repeat(has_frames > 0, frame_counts)] = encoded
        texts = wait_for_windows()
        outputs = runtime.heads(
            frames[_starts(frame_counts)[owner] + nth_frame],
            texts[_starts(window_counts)[owner] + nth_window],
        )

        scores, templates = np.hsplit(outputs, [len(self._is_risk)])
        scores[np.ix_(nth_window >= whole_counts[owner], self._is_risk)] **= _CLOSE_UP_EXPONENT
        if self._manifest.template:
            templates = templates[_starts(pair_counts)]
        else:
            templates = layout_vectors(
                [each.frames[0] if each.frames else _BLANK_FRAME for each in subjects]
            )
        picture_width, text_width = self._manifest.vector_widths
        pictures = _means(frames[:, :picture_width], frame_counts)
        averaged = has_frames > 1
        pictures[averaged] /= np.linalg.norm(pictures[averaged], axis=1, keepdims=True)
        worst = np.maximum.reduceat(scores, _starts(pair_counts))
        words = _means(texts[:, :text_width], window_counts)
        base = final = np.where(self._is_risk, worst, _means(scores, pair_counts))
        if self._adjustments:  # they were learned from memes, so text alone is not adjusted
            both = np.hstack([pictures, words])
            adjusted = adjust(self._manifest.heads, self._adjustments, base, both)
            final = np.where(has_frames[:, None] > 0, adjusted, base)
        return Analyses(self._manifest.version, pictures, words, templates, final, base)


def _starts(counts: np.ndarray) -> np.ndarray:
    return np.cumsum(counts) - counts


def _means(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Average each run of rows. Most runs are one row, which `reduceat` is slow at."""
    starts = _starts(counts)
    means = rows[starts]
    for run in np.flatnonzero(counts > 1):
        means[run] = rows[starts[run] : starts[run] + counts[run]].mean(0)
    return means
