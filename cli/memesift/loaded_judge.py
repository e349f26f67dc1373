"""A judge that stays loaded between calls."""

import base64
import json
import os
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from typing import Any, Self

from memesift_core.errors import Outage, UserError
from memesift_workers.domain.messages import MAX_PICTURE_BYTES
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.ingest.files import is_address, read_value

Source = str | os.PathLike[str]


class Judge:
    """Judges posts without Kafka, as `memesift scan` does. Methods raise `UserError` or `Outage`.

    The models load once, in a process of their own, so that their threads and any crash stay out
    of your program. Threads may share a judge, and then take turns.
    """

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._start()

    def __call__(
        self, *pictures: bytes | Source, text: str | None = None, **fields: Any
    ) -> Verdict:
        """Judge one post. Each picture is its bytes, a path or a URL.

        `fields` are a message's other fields, such as `author`, for rules to ask about.
        """
        message = {**fields, "text": text}
        images = list(map(_image, pictures))
        if len(images) == 1:
            message |= {f"image_{name}": value for name, value in images[0].items()}
        elif images:
            message["images"] = images
        return self._ask({"message": message})[0]

    def scan(self, *paths: Source) -> list[Verdict]:
        """Judge files, folders or URLs, each picture as a post of its own."""
        named = [os.fspath(each) for each in paths]
        whole = [each if is_address(each) else os.path.abspath(each) for each in named]
        return self._ask({"paths": whole}) if whole else []

    def close(self) -> None:
        """End the process. A later call starts another."""
        with self._turn:
            self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "memesift.judge_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
            text=True,
            start_new_session=True,  # Ctrl-C is for your program, and this ends with it
        )
        self._stop = weakref.finalize(self, _end, self._process)
        self._exchange("")

    def _ask(self, request: dict[str, Any]) -> list[Verdict]:
        line = json.dumps(request, default=str) + "\n"
        with self._turn:
            if self._process.poll() is not None:
                self._start()
            return self._exchange(line)

    def _exchange(self, line: str) -> list[Verdict]:
        assert self._process.stdin and self._process.stdout
        try:
            print(line, end="", file=self._process.stdin, flush=True)
            answer = json.loads(self._process.stdout.readline())
        except BaseException as error:
            self._stop()  # or the next call would get this one's answer
            if isinstance(error, OSError | ValueError):
                raise Outage(
                    "The judge's process has ended. The next call starts another."
                ) from None
            raise
        if "error" in answer:
            raise (Outage if answer["is_outage"] else UserError)(answer["error"])
        return list(map(Verdict.model_validate, answer["verdicts"]))


def _image(picture: bytes | Source) -> dict[str, str]:
    if not isinstance(picture, bytes | bytearray | memoryview):
        if is_address(source := os.fspath(picture)):
            return {"url": source}
        try:
            picture = read_value(source, MAX_PICTURE_BYTES)
        except OSError as error:
            advice = "Pass words as `text=`, and a folder to `scan`."
            raise UserError(f"Cannot read {source[:200]}: {error.strerror}. {advice}") from None
    if not picture:
        raise UserError("A picture is empty.")
    return {"base64": base64.b64encode(picture).decode()}


def _end(process: "subprocess.Popen[str]") -> None:
    """Close the process's input, on which it stops its readers and returns the store."""
    with suppress(ValueError):
        process.communicate()
