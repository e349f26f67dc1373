"""Run the OCR networks through TorchServe."""

from collections.abc import Sequence

import numpy as np

from memesift_core.errors import Outage
from memesift_models.serving import wire
from memesift_models.serving.client import Endpoint, ModelNotServed

# This timeout is below the time that a picture may take, so that a slow server counts as an outage
# and does not get the picture rejected.
_SECONDS = 15
_REQUEST_BYTES = 8 * 2**20


class ServedNetworks:
    """The OCR networks behind TorchServe. Every call blocks, and raises `Outage` if it fails."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    @classmethod
    def at(cls, url: str) -> "ServedNetworks":
        """Use the reader of the TorchServe at `url`."""
        return cls(Endpoint(url, wire.READER_NAME, _SECONDS))

    def check(self) -> None:
        """Ask whether the served reader answers. Raises `Outage`, with the cause, if not."""
        self._post(wire.DESCRIBE)

    def detect(self, tiles: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self._ask("find", tiles)

    def recognise(self, lines: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self._ask("spell", lines)

    def _ask(self, task: str, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        portions: dict[int, list[np.ndarray]] = {}
        for array, end in zip(arrays, np.cumsum([each.size for each in arrays]), strict=True):
            portions.setdefault(end // _REQUEST_BYTES, []).append(array)
        answers = (self._post(wire.pack_arrays(task, portion)) for portion in portions.values())
        return [each for answer in answers for each in wire.unpack_arrays(answer)[1]]

    def _post(self, body: bytes) -> bytes:
        try:
            return self._endpoint.post(body)
        except ModelNotServed:
            raise Outage(
                "TorchServe has no reader. Give `memesift serve` MEMESIFT_READER=served."
            ) from None
