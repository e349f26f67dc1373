"""The TorchServe handler. All the requests of a batch share one pass through the network."""

from pathlib import Path
from typing import Any

from memesift_models import wire
from memesift_models.analysis import Subject
from memesift_models.analyzer import LocalAnalyzer
from memesift_models.bundle import Bundle
from memesift_models.runtimes.device import open_runtime


class Handler:
    def initialize(self, context: Any) -> None:
        options = dict(context.model_yaml_config["handler"])
        bundle = Bundle.open(Path(options.pop("bundle")))
        gpu = context.system_properties.get("gpu_id") or 0
        self._analyzer = LocalAnalyzer(bundle, open_runtime(bundle, gpu=gpu, **options))

    def handle(self, requests: list[dict[str, bytes]], context: Any) -> list[bytes]:
        """A malformed request gets 422, and the others of its batch their answers."""
        manifest = self._analyzer.describe()
        answers: dict[int, bytes] = {}
        rows: dict[int, slice] = {}
        subjects: list[Subject] = []
        for index, request in enumerate(requests):
            body = request.get("body", b"")
            if body == wire.DESCRIBE:
                answers[index] = manifest.model_dump_json().encode()
                continue
            try:
                own = wire.unpack_subjects(body, manifest.encoders.picture_side)
            except ValueError as error:
                context.set_response_status(422, "Unprocessable request", index)
                answers[index] = str(error).encode()
                continue
            rows[index] = slice(len(subjects), len(subjects) + len(own))
            subjects += own
        if subjects:
            analyses = self._analyzer.analyze(subjects)
            answers |= {index: wire.pack_analyses(analyses, own) for index, own in rows.items()}
        return [answers[index] for index in range(len(requests))]
