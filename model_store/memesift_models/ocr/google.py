"""Read text with Google Cloud Vision. Each frame leaves the machine."""

import io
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
from memesift_models.ocr.reader import Reading

# Base64 must fit the JPEG into a request of 10 MB.
_MAX_BYTES = 7_000_000
_TIMEOUT = 20
_SERVICE_FAULTS = (
    code_pb2.RESOURCE_EXHAUSTED,
    code_pb2.UNAVAILABLE,
    code_pb2.PERMISSION_DENIED,
    code_pb2.UNAUTHENTICATED,
)


class GoogleReader:
    """A reader that calls Google Cloud Vision.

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

    def read(self, frame: Image.Image) -> Reading:
        request = vision.AnnotateImageRequest(
            image=vision.Image(content=_jpeg(frame)),
            features=[vision.Feature(type_=vision.Feature.Type.TEXT_DETECTION)],
        )
        try:
            batch = self._client.batch_annotate_images(
                requests=[request], retry=None, timeout=_TIMEOUT
            )
        except (
            exceptions.GoogleAPIError,
            auth_exceptions.GoogleAuthError,
            requests.RequestException,
        ) as error:
            raise Outage(f"Google Cloud Vision is not answering: {error}") from None
        [answer] = batch.responses
        # An error for one picture raises nothing, and would pass for a picture without words.
        if answer.error.code in _SERVICE_FAULTS:
            raise Outage(f"Google Cloud Vision is not answering: {answer.error.message}")
        if answer.error.code:
            raise Rejected(
                "ocr_failed",
                f"Google Cloud Vision could not read the picture: {answer.error.message}",
                retryable=answer.error.code != code_pb2.INVALID_ARGUMENT,
            )
        text = answer.text_annotations[0].description if answer.text_annotations else ""
        return Reading(tuple(line for line in text.splitlines() if line.strip()))


def _jpeg(frame: Image.Image) -> bytes:
    for quality in (92, 70, 40):
        file = io.BytesIO()
        frame.save(file, "JPEG", quality=quality)
        if file.tell() <= _MAX_BYTES:
            return file.getvalue()
    raise Rejected("too_large", "The picture is too large for Google Cloud Vision.")
