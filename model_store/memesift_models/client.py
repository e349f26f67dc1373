"""Analyze through TorchServe."""

from collections.abc import Sequence

import httpx

from memesift_models import wire
from memesift_models.analysis import Analyses, Subject
from memesift_models.errors import Outage
from memesift_models.manifest import Manifest


class TorchServeAnalyzer:
    def __init__(self, url: str, timeout: float = 120) -> None:
        self._url = f"{url.rstrip('/')}/predictions/{wire.MODEL_NAME}"
        headers = {"Content-Type": "application/octet-stream"}
        # Pictures must not follow the environment's proxy settings off the machine.
        self._http = httpx.Client(headers=headers, timeout=timeout, trust_env=False)

    def describe(self) -> Manifest:
        return Manifest.model_validate_json(self._post(wire.DESCRIBE))

    def analyze(self, subjects: Sequence[Subject]) -> Analyses:
        return wire.unpack_analyses(self._post(wire.pack_subjects(subjects)))

    def close(self) -> None:
        self._http.close()

    def _post(self, body: bytes) -> bytes:
        try:
            response = self._http.post(self._url, content=body)
        except httpx.HTTPError as error:
            raise Outage(f"TorchServe is not answering: {error!r}") from error
        if response.status_code != httpx.codes.OK:
            cause = " ".join(response.text.split())[:200]
            raise Outage(f"TorchServe answered {response.status_code}: {cause}")
        return response.content
