"""Serve a bundle in TorchServe. All the requests of a batch share one pass through the network."""

from functools import partial
from pathlib import Path
from typing import Any

from memesift_models.bundles.bundle import ServingConfig
from memesift_models.serving import wire
from memesift_models.serving.opener import Opener, try_out


class Handler:
    def initialize(self, context: Any) -> None:
        options = dict(context.model_yaml_config["handler"])
        folder = options.pop("bundle")
        config = ServingConfig.open(folder and Path(folder), options.pop("bundle_alone", False))
        self._open = Opener(gpu=context.system_properties.get("gpu_id") or 0, **options)
        self.start(config)

    def start(self, configured: ServingConfig) -> None:
        """Begin serving. A subclass overrides this to serve another bundle than the configured."""
        self.serve(configured)

    def serve(self, config: ServingConfig) -> None:
        """Switch to serving `config`. It is safe to call from another thread.

        The previous bundle keeps serving until the new one is ready, and stays if this raises.
        """
        analyzer = self._open(config)
        try_out(analyzer)
        self._analyzer = analyzer

    def handle(self, requests: list[dict[str, bytes]], context: Any) -> list[bytes]:
        """Answer a batch of requests. A malformed one gets 422, and does not fail the others."""
        analyzer = self._analyzer
        manifest = analyzer.describe()
        unpack = partial(wire.unpack_subjects, side=manifest.side)
        asked, answers = wire.read_requests(requests, context, unpack)
        if asked:
            analyses, start = (
                analyzer.analyze([each for subjects in asked.values() for each in subjects]),
                0,
            )
            for index, subjects in asked.items():
                answers[index] = wire.pack_analyses(analyses, slice(start, start + len(subjects)))
                start += len(subjects)
        return [answers.get(n) or manifest.model_dump_json().encode() for n in range(len(requests))]
