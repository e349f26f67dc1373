"""Read text with Google Cloud Vision. The frames that it reads leave the machine."""

import hashlib
import io
from collections.abc import Iterable
from urllib.parse import urlsplit

import requests
from google.api_core import exceptions
from google.auth import exceptions as auth_exceptions
from google.auth.credentials import AnonymousCredentials
from google.cloud import vision
from google.cloud.vision_v1.services.image_annotator.transports import ImageAnnotatorRestTransport
from google.rpc import code_pb2
from PIL import Image

from memesift_core.errors import Outage, Rejected, UserError
from memesift_models.media.budget import Budget
from memesift_models.ocr.reader import Reading

# Google bills for each image, and takes up to 16 in a request.
MAX_FRAMES = 8

# Base64 must fit the JPEGs into a request of 10 MB.
_MAX_BYTES = 7_000_000
_TIMEOUT = 20
_MAX_REMEMBERED = 256
_SERVICE_FAULTS = (
    code_pb2.RESOURCE_EXHAUSTED,
    code_pb2.UNAVAILABLE,
    code_pb2.PERMISSION_DENIED,
    code_pb2.UNAUTHENTICATED,
)


class GoogleReader:
    """A reader that calls Google Cloud Vision.

    A picture is one request, of at most `MAX_FRAMES` frames. If only some of them are answered,
    the reader remembers those answers, so that a retry pays only for the others.

    It uses the application's default credentials, and never sends them over plain http.
    """

    def __init__(self, endpoint: str) -> None:
        url = urlsplit(endpoint)
        try:
            transport = ImageAnnotatorRestTransport(
                host=url.netloc,
                url_scheme=url.scheme,
                credentials=AnonymousCredentials() if url.scheme == "http" else None,
            )
        except auth_exceptions.DefaultCredentialsError as error:
            raise UserError(f"Google Cloud Vision has no credentials: {error}") from None
        self._client = vision.ImageAnnotatorClient(transport=transport)
        self._remembered: dict[bytes, Reading] = {}

    def read_frames(self, frames: Iterable[Image.Image], budget: Budget) -> list[Reading]:
        sample = _evenly_sampled(frames, budget)
        jpegs = [_jpeg(frame, _MAX_BYTES // len(sample)) for frame in sample]
        keys = [hashlib.sha256(jpeg).digest() for jpeg in jpegs]
        for oldest in list(self._remembered)[:-_MAX_REMEMBERED]:
            del self._remembered[oldest]
        pairs = zip(keys, jpegs, strict=True)
        if unread := {key: jpeg for key, jpeg in pairs if key not in self._remembered}:
            answers = dict(zip(unread, self._annotate(unread.values()), strict=True))
            self._remembered |= {k: _reading(a) for k, a in answers.items() if not a.error.code}
            for answer in answers.values():
                _check(answer)
        readings = {key: self._remembered.pop(key) for key in set(keys)}
        return [readings[key] for key in keys]

    def _annotate(self, jpegs: Iterable[bytes]) -> list[vision.AnnotateImageResponse]:
        features = [vision.Feature(type_=vision.Feature.Type.TEXT_DETECTION)]
        images = [
            vision.AnnotateImageRequest(image=vision.Image(content=jpeg), features=features)
            for jpeg in jpegs
        ]
        try:
            batch = self._client.batch_annotate_images(
                requests=images, retry=None, timeout=_TIMEOUT
            )
        except (
            exceptions.GoogleAPIError,
            auth_exceptions.GoogleAuthError,
            requests.RequestException,
        ) as error:
            raise Outage(f"Google Cloud Vision is not answering: {error}") from None
        return list(batch.responses)


def _evenly_sampled(frames: Iterable[Image.Image], budget: Budget) -> list[Image.Image]:
    """Keep every nth frame, doubling n whenever too many are held, and leave time for the call."""
    sample: list[Image.Image] = []
    stride = 1
    for index, frame in enumerate(frames):
        if index % stride == 0:
            sample.append(frame)
        if len(sample) > MAX_FRAMES:
            sample, stride, budget.partial = sample[::2], stride * 2, True
        if index and budget.cuts_short(_TIMEOUT):
            break
    return sample


def _check(answer: vision.AnnotateImageResponse) -> None:
    """Raise an image's error, which the client does not: it would pass for an empty caption."""
    if answer.error.code in _SERVICE_FAULTS:
        raise Outage(f"Google Cloud Vision is not answering: {answer.error.message}")
    if answer.error.code:
        raise Rejected(
            "ocr_failed",
            f"Google Cloud Vision could not read the picture: {answer.error.message}",
            retryable=answer.error.code != code_pb2.INVALID_ARGUMENT,
        )


def _reading(answer: vision.AnnotateImageResponse) -> Reading:
    text = answer.text_annotations[0].description if answer.text_annotations else ""
    return Reading(tuple(line for line in text.splitlines() if line.strip()))


def _jpeg(frame: Image.Image, max_bytes: int) -> bytes:
    """Encode a frame within `max_bytes`, at a lower quality if need be, and then a smaller size."""
    for quality in (92, 70, 40):
        file = io.BytesIO()
        frame.save(file, "JPEG", quality=quality)
        if file.tell() <= max_bytes:
            return file.getvalue()
    return _jpeg(frame.reduce(2), max_bytes)
