"""Call TorchServe."""

import time
from collections.abc import Sequence

import httpx

from memesift_core.errors import Outage
from memesift_models.bundles.manifest import Manifest
from memesift_models.serving import wire
from memesift_models.serving.analysis import Analyses, Subject

# A load balancer chooses a replica for each connection. One kept for ever would shun new replicas.
_CONNECTION_SECONDS = 5


class ModelNotServed(Outage):
    """TorchServe is answering, but has no model of the name that was asked for."""


class Endpoint:
    """The HTTP client of one model in TorchServe."""

    def __init__(self, url: str, model: str, timeout: float) -> None:
        self._url = f"{url.rstrip('/')}/predictions/{model}"
        headers = {"Content-Type": "application/octet-stream"}
        # Pictures must not follow the environment's proxy settings off the machine.
        self._http = httpx.Client(headers=headers, timeout=timeout, trust_env=False)
        self._renewed = time.monotonic()

    def post(self, body: bytes) -> bytes:
        """Send a request to the model, and return its answer.

        Raises `ModelNotServed` if the server lacks the model, and `Outage` for any other failure.
        """
        headers = {}
        if time.monotonic() > self._renewed + _CONNECTION_SECONDS:
            self._renewed, headers = time.monotonic(), {"Connection": "close"}
        try:
            response = self._http.post(self._url, content=body, headers=headers)
        except httpx.HTTPError as error:
            raise Outage(f"TorchServe is not answering: {error!r}") from error
        if response.status_code != httpx.codes.OK:
            cause = " ".join(response.text.split())[:200]
            kind = ModelNotServed if response.status_code == httpx.codes.NOT_FOUND else Outage
            raise kind(f"TorchServe answered {response.status_code}: {cause}")
        return response.content

    def close(self) -> None:
        self._http.close()


class TorchServeAnalyzer:
    """An analyzer that calls the bundle served by TorchServe."""

    def __init__(self, url: str, timeout: float = 120) -> None:
        self._endpoint = Endpoint(url, wire.MODEL_NAME, timeout)

    def describe(self) -> Manifest:
        return Manifest.model_validate_json(self._endpoint.post(wire.DESCRIBE))

    def analyze(self, subjects: Sequence[Subject]) -> Analyses:
        return wire.unpack_analyses(self._endpoint.post(wire.pack_subjects(subjects)))
