"""The TorchServe handler. All the requests of a batch share one pass through the network."""

from pathlib import Path
from typing import Any

from memesift_models import wire
from memesift_models.analysis import Subject
from memesift_models.bundle import Bundle, Choice
from memesift_models.serving import Opener, try_out


class Handler:
    def initialize(self, context: Any) -> None:
        options = dict(context.model_yaml_config["handler"])
        choice = Choice(
            Bundle.open(Path(options.pop("bundle"))), options.pop("bundle_alone", False)
        )
        self._open = Opener(gpu=context.system_properties.get("gpu_id") or 0, **options)
        self.start(choice)

    def start(self, configured: Choice) -> None:
        self.serve(configured)

    def serve(self, choice: Choice) -> None:
        """Safe from another thread.

        What was served goes on until this is ready, or if it raises.
        """
        analyzer = self._open(choice)
        try_out(analyzer)
        self._analyzer = analyzer

    def handle(self, requests: list[dict[str, bytes]], context: Any) -> list[bytes]:
        """A malformed request gets 422, and the others of its batch their answers."""
        analyzer = self._analyzer
        manifest = analyzer.describe()
        answers: dict[int, bytes] = {}
        rows: dict[int, slice] = {}
        subjects: list[Subject] = []
        for index, request in enumerate(requests):
            body = request.get("body", b"")
            if body == wire.DESCRIBE:
                answers[index] = manifest.model_dump_json().encode()
                continue
            try:
                own = wire.unpack_subjects(body, manifest.side)
            except ValueError as error:
                context.set_response_status(422, "Unprocessable request", index)
                answers[index] = str(error).encode()
                continue
            rows[index] = slice(len(subjects), len(subjects) + len(own))
            subjects += own
        if subjects:
            analyses = analyzer.analyze(subjects)
            answers |= {index: wire.pack_analyses(analyses, own) for index, own in rows.items()}
        return [answers[index] for index in range(len(requests))]
