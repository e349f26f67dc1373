"""The bytes between TorchServe's client and our handler: a line of JSON, then raw arrays."""

import json
from collections.abc import Sequence

import numpy as np

from memesift_models.analysis import Analyses, Subject

MODEL_NAME = "memesift"
# The request that the handler answers with its manifest.
DESCRIBE = b"describe"
MAX_REQUEST_BYTES = 64 * 2**20


def pack_subjects(subjects: Sequence[Subject]) -> bytes:
    frames = [frame for subject in subjects for frame in subject.frames]
    header = {
        "side": frames[0].shape[0] if frames else None,
        "subjects": [(len(subject.frames), subject.words) for subject in subjects],
    }
    return _pack(header, frames)


def unpack_subjects(body: bytes, side: int) -> list[Subject]:
    """Raises `ValueError` unless `body` holds subjects whose frames have this `side`."""
    try:
        header, rest = _unpack(body)
        if header["side"] not in (side, None):
            raise ValueError(f"the bundle takes frames of {side} pixels")
        frames = np.frombuffer(rest, np.uint8).reshape(-1, side, side, 3)
        subjects, start = [], 0
        for count, words in header["subjects"]:
            words.encode()  # the tokenizer fails on a lone surrogate
            subjects.append(Subject(list(frames[start : start + count]), words))
            start += count
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"the header is malformed: {error!r}") from error
    if start != len(frames) or not subjects:
        raise ValueError("the frames do not match the header")
    return subjects


def pack_analyses(analyses: Analyses, rows: slice) -> bytes:
    parts = analyses.arrays()
    header = {"version": analyses.model_version, "widths": [part.shape[1] for part in parts]}
    return _pack(header, [np.hstack([part[rows] for part in parts], dtype="<f4")])


def unpack_analyses(body: bytes) -> Analyses:
    header, rest = _unpack(body)
    ends = np.cumsum(header["widths"])
    table = np.frombuffer(rest, "<f4").reshape(-1, ends[-1])
    return Analyses(header["version"], *np.hsplit(table, ends[:-1]))


def _pack(header: dict, arrays: Sequence[np.ndarray]) -> bytes:
    raw = [np.ascontiguousarray(array).data for array in arrays]
    return b"".join([json.dumps(header).encode(), b"\n", *raw])


def _unpack(body: bytes) -> tuple[dict, memoryview]:
    end = body.index(b"\n")
    return json.loads(body[:end]), memoryview(body)[end + 1 :]
