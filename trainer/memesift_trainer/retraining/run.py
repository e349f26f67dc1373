"""Retrain once. A run is one transaction, so a run that is killed leaves nothing behind."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from safetensors.numpy import save
from sqlalchemy import Connection

from memesift_core.errors import UserError
from memesift_models.bundles.bundle import ADJUSTMENTS_FILE, Bundle, ServingConfig, write_bundle
from memesift_trainer.retraining.evidence import from_decisions, regression_set
from memesift_trainer.retraining.gate import Trial, run_trials
from memesift_trainer.retraining.report import report
from memesift_workers.service.live_bundle import find_live
from memesift_workers.service.promotions import promote
from memesift_workers.store import bundles, retrainings

Outcome = Literal["promoted", "waiting", "refused", "too_few", "failed"]
Announce = Callable[[str], None]


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    summary: str
    version: str | None = None
    report: str | None = None


def retrain(
    connection: Connection, configured: ServingConfig, may_promote: bool, announce: Announce
) -> Result:
    """Retrain, and record the run. Call `retrainings.take_turn` first.

    `announce` is told of each further step as it begins.
    """
    try:
        result = _retrain(connection, configured, may_promote, announce)
    except UserError as error:
        result = Result("failed", str(error))
    retrainings.record(connection, result.outcome, result.summary, result.version, result.report)
    return result


def _retrain(
    connection: Connection, configured: ServingConfig, may_promote: bool, announce: Announce
) -> Result:
    standing = bundles.promotion(connection)
    config = find_live(connection, configured)
    if len(config.bundles()) > 1:
        raise UserError("A bundle is served beside the default one. Roll that back to retrain.")
    live, manifest = config.bundle, config.bundle.manifest
    regression = regression_set(live)
    decisions = retrainings.decisions(connection, manifest.base_version)
    evidence = decisions and from_decisions(manifest.heads, decisions)
    announce(f"Training and testing the heads on {len(decisions):,} decisions")
    trials = run_trials(evidence, regression, live.adjustments) if evidence else []
    if not any(trial.newest for trial in trials):
        cause = (
            f": `{trials[0].head.name}` has too few, as {trials[0].failures[0]}" if trials else ""
        )
        return Result(
            "too_few", f"There is too little to learn from in {len(decisions):,} decisions{cause}."
        )

    announce("Writing the result and its report")
    version: str | None = None
    outcome: Outcome
    if better := ", ".join(f"`{t.head.name}`" for t in trials if t.layer is not None):
        version = _store(connection, live, trials)
        outcome, summary = "promoted", f"{version} is live: it is better at {better}."
        if may_promote and bundles.promotion(connection) == standing:
            promote(connection, version, "retrain", config.alone)
        else:
            cause = (
                "the live bundle changed meanwhile" if may_promote else "a rule removes on a score"
            )
            outcome = "waiting"
            summary = f"{version} is better at {better}. It waits for a person, as {cause}: "
            summary += f"`memesift models use {version}`."
    else:
        worst = max(trials, key=lambda trial: (trial.biased, trial.newest is not None))
        outcome = "refused"
        failure = worst.failures[-1] if worst.biased else worst.failures[0]
        summary = f"{manifest.version} stays. For `{worst.head.name}`, {failure}."
    return Result(
        outcome, summary, version, report(summary, manifest.version, len(decisions), trials)
    )


def _store(connection: Connection, live: Bundle, trials: list[Trial]) -> str:
    layers = dict(live.adjustments) | {t.head.name: t.layer for t in trials if t.layer is not None}
    manifest = live.manifest
    note = "It was retrained on a platform's decisions. The scores above are from before that."
    fields = dict(manifest) | {"base": manifest.base_version, "recipe": "retrained"}
    fields["known_failures"] = tuple(dict.fromkeys((*manifest.known_failures, note)))
    with tempfile.TemporaryDirectory() as folder:
        files = live.contents() | {ADJUSTMENTS_FILE: save(layers)}
        bundles.add(connection, bundle := write_bundle(Path(folder), files, fields))
    return bundle.manifest.version
