"""Open the analyzer for a `ServingConfig`."""

import numpy as np

from memesift_core.errors import UserError
from memesift_core.hardware import Device, Precision
from memesift_models.bundles.bundle import ServingConfig
from memesift_models.runtimes.device import open_runtime
from memesift_models.runtimes.runtime import Runtime
from memesift_models.serving.analysis import Analyzer, Subject
from memesift_models.serving.analyzer import LocalAnalyzer
from memesift_models.serving.combined import CombinedAnalyzer


class Opener:
    """Opens analyzers. It keeps the last runtimes, so that a retrained bundle opens at once."""

    def __init__(self, device: Device, precision: Precision, threads: int, gpu: int = 0) -> None:
        self._options = (device, precision, threads, gpu)
        self._runtimes: dict[str, Runtime] = {}

    def __call__(self, config: ServingConfig) -> Analyzer:
        """Open an analyzer. The first time, this blocks to download and export the encoders."""
        bundles = {bundle.manifest.network_key: bundle for bundle in config.bundles()}
        runtimes = {
            key: self._runtimes.get(key) or open_runtime(bundle, *self._options)
            for key, bundle in bundles.items()
        }
        main, *other = (LocalAnalyzer(each, runtimes[key]) for key, each in bundles.items())
        analyzer = CombinedAnalyzer(main, *other) if other else main
        self._runtimes = runtimes
        return analyzer


def try_out(analyzer: Analyzer) -> None:
    """Score a grey frame, and raise `UserError` if the bundle opens and yet cannot score."""
    manifest = analyzer.describe()
    frame = np.full((manifest.side, manifest.side, 3), 128, np.uint8)
    try:
        scores = analyzer.analyze([Subject([frame], "a trial")]).scores
    except ValueError as error:
        raise UserError(f"{manifest.version} does not fit together: {error}") from None
    if not np.isfinite(scores).all():
        raise UserError(f"{manifest.version} gives scores that are not numbers.")
