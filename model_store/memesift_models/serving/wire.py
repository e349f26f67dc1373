"""Pack the bytes between TorchServe's client and the handlers: a line of JSON, then raw arrays."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from memesift_models.serving.analysis import Analyses, Subject

MODEL_NAME, READER_NAME = "memesift", "memesift-ocr"
# A handler answers this request once it has loaded. The bundle's handler sends its manifest.
DESCRIBE = b"describe"
MAX_REQUEST_BYTES = 64 * 2**20

Asked = TypeVar("Asked")


def read_requests(
    requests: Sequence[dict[str, bytes]], context: Any, unpack: Callable[[bytes], Asked]
) -> tuple[dict[int, Asked], dict[int, bytes]]:
    """Unpack a batch of requests, and give the malformed ones the status 422.

    Returns the unpacked requests and the answers to the malformed ones, each by position. A
    `DESCRIBE` request is in neither.
    """
    asked, refusals = {}, {}
    for index, request in enumerate(requests):
        try:
            if (body := request.get("body", b"")) != DESCRIBE:
                asked[index] = unpack(body)
        except ValueError as error:
            context.set_response_status(422, "Unprocessable request", index)
            refusals[index] = str(error).encode()
    return asked, refusals


def pack_subjects(subjects: Sequence[Subject]) -> bytes:
    frames = [frame for subject in subjects for frame in subject.frames]
    header = {
        "side": frames[0].shape[0] if frames else None,
        "subjects": [(len(subject.frames), subject.words) for subject in subjects],
    }
    return _pack(header, frames)


def unpack_subjects(body: bytes, side: int) -> list[Subject]:
    """Unpack a request's subjects.

    Raises `ValueError` if it is malformed, or if its frames are not `side` pixels square.
    """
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


def pack_arrays(task: str, arrays: Sequence[np.ndarray]) -> bytes:
    """Pack an OCR task's name with one or more arrays, all of one type."""
    shapes = [each.shape for each in arrays]
    return _pack({"task": task, "type": arrays[0].dtype.str, "shapes": shapes}, arrays)


def unpack_arrays(body: bytes) -> tuple[str, list[np.ndarray]]:
    """Unpack an OCR task's name and its arrays. Raises `ValueError` if the body is malformed."""
    try:
        header, rest = _unpack(body)
        ends = np.cumsum([math.prod(shape) for shape in header["shapes"]])
        parts = np.split(np.frombuffer(rest, header["type"]), ends[:-1])
        return header["task"], [p.reshape(s) for p, s in zip(parts, header["shapes"], strict=True)]
    except (KeyError, TypeError) as error:
        raise ValueError(f"the header is malformed: {error!r}") from error


def _pack(header: dict, arrays: Sequence[np.ndarray]) -> bytes:
    raw = [np.ascontiguousarray(array).data for array in arrays]
    return b"".join([json.dumps(header).encode(), b"\n", *raw])


def _unpack(body: bytes) -> tuple[dict, memoryview]:
    end = body.index(b"\n")
    return json.loads(body[:end]), memoryview(body)[end + 1 :]
