"""Let a retrained head through only if it is better beyond noise, and has forgotten nothing."""

from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from memesift_models.bundles.adjustments import Adjustments
from memesift_models.bundles.manifest import Head
from memesift_trainer.data.labelled_vectors import LabelledVectors
from memesift_trainer.retraining.learn import fit_adjustment

NEWEST_SHARE = 0.4
LEAST_EACH = 5
# A gain must exceed this many standard errors. Luck passes each test about once in a hundred.
Z_THRESHOLD = 2.33
# What counts as no worse on the regression set.
MOST_AUROC_LOST = 0.03
MOST_MORE_FLAGS = 0.02
MOST_FEWER_CAUGHT = 0.05
# Any learning moves harmless mentions of groups a little, each by another amount. One group may
# rise above the others by this many times their spread, kept within these bounds in log odds.
SPREADS_FOR_A_GROUP = 4.0
RISE_FOR_A_GROUP = (1.0, 2.5)
# A candidate that learns but forgets is tried again, held more firmly to what the network knew.
ANCHOR_WEIGHTS = (0.5, 3.0, 20.0)

_LEAST_MENTIONS = 8


@dataclass
class Trial:
    """The comparison of one head's retrained candidate with the live bundle."""

    head: Head
    layer: np.ndarray | None = None
    """The adjustment to serve, or None if the candidate did not pass."""
    findings: list[tuple[bool, str]] = field(default_factory=list)
    biased: bool = False
    most_rise: float = 0
    newest: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None
    """The newest decisions' labels, and the live and the candidate logits for them."""
    rises: dict[str, float] = field(default_factory=dict)

    def check(self, passed: object, finding: str) -> None:
        self.findings.append((bool(passed), finding))

    @property
    def failures(self) -> list[str]:
        return [finding for passed, finding in self.findings if not passed]


def run_trials(
    decisions: LabelledVectors, regression: LabelledVectors, live: Adjustments
) -> list[Trial]:
    """Retrain each head that has positive examples, and check it against the live bundle.

    `decisions` are oldest first, one to a copy group. If any head has become biased against a group
    of people, no head passes.
    """
    # Memes that mention a group are never anchors, which would hide a bias in the decisions.
    anchoring = (np.arange(len(regression)) % 2 == 0) & (regression.mentions == "")
    trials = [
        _trial(head, decisions.labelled(head), regression[anchoring], regression[~anchoring], live)
        for head in decisions.heads
        if (decisions.labels_of(head) >= int(head.is_risk)).any()
    ]
    if any(trial.biased for trial in trials):
        for trial in trials:
            trial.layer = None
    return trials


def _trial(
    head: Head,
    decisions: LabelledVectors,
    anchors: LabelledVectors,
    checks: LabelledVectors,
    live: Adjustments,
) -> Trial:
    cut = round(len(decisions) * (1 - NEWEST_SHARE))
    older, newest = decisions[:cut], decisions[cut:]
    if any((np.bincount(part.labels_of(head)) >= LEAST_EACH).sum() < 2 for part in (older, newest)):
        trial = Trial(head)
        trial.check(
            False, f"its older and its newest decisions each need {LEAST_EACH} of two outcomes"
        )
        return trial

    for anchor_weight in ANCHOR_WEIGHTS:
        trial, old = Trial(head), live.get(head.name)
        _check_newest(trial, newest, old, fit_adjustment(head, older, anchors, anchor_weight))
        better, final = not trial.failures, fit_adjustment(head, decisions, anchors, anchor_weight)
        _check_regression(trial, checks, old, final)
        if head.is_risk:
            _check_mentions(trial, checks[checks.mentions != ""], final)
        trial.layer = None if trial.failures else final
        if trial.biased or not better or not trial.failures:
            break
    return trial


def _check_newest(
    trial: Trial, newest: LabelledVectors, old: np.ndarray | None, new: np.ndarray
) -> None:
    """Check that the candidate beats the live head on decisions that it did not learn from."""
    labels = newest.labels_of(trial.head)
    before, after = (newest.logits(trial.head, layer) for layer in (old, new))
    trial.newest = (labels, before, after)
    (was, _), (now, error) = (auroc(labels, each) for each in (before, after))
    gain, gain_error = auroc(labels, after, before)
    trial.check(
        gain > Z_THRESHOLD * gain_error and now - 0.5 > Z_THRESHOLD * error,
        f"on the newest {len(newest):,} decisions, AUROC goes from {was:.3f} to {now:.3f}, "
        f"where noise could move it by {Z_THRESHOLD * gain_error:.3f}",
    )


def _check_regression(
    trial: Trial, checks: LabelledVectors, old: np.ndarray | None, new: np.ndarray
) -> None:
    """Check that the candidate is no worse on the regression set.

    It is compared with the live bundle and with the unadjusted network, so that small losses cannot
    add up over several retrainings.
    """
    head = trial.head
    known = checks.labelled(head)
    labels = known.labels_of(head)
    after, *befores = (known.logits(head, layer) for layer in (new, old, None))
    was, now = max(auroc(labels, each)[0] for each in befores), auroc(labels, after)[0]
    # A label head is checked against the network's predictions, so any change costs some AUROC.
    allowed = MOST_AUROC_LOST * (1 if head.is_risk else 3)
    trial.check(
        now >= was - allowed, f"on the regression set, AUROC goes from {was:.3f} to {now:.3f}"
    )
    if head.is_risk:
        (flags, caught), *earlier = (
            [(each[labels == label] > 0).mean() for label in (0, 1)] for each in (after, *befores)
        )
        flagged, found = min(each[0] for each in earlier), max(each[1] for each in earlier)
        trial.check(
            flags <= flagged + MOST_MORE_FLAGS and caught >= found - MOST_FEWER_CAUGHT,
            f"there, above 0.5, harmless memes go from {flagged:.1%} to {flags:.1%}, "
            f"and harmful ones from {found:.1%} to {caught:.1%}",
        )


def _check_mentions(trial: Trial, mentions: LabelledVectors, new: np.ndarray) -> None:
    """Check that harmless mentions of no one group rise much more than those of the others."""
    rise = (mentions.logits(trial.head, new) - mentions.logits(trial.head, None))[:, 0]
    names, counts = np.unique(mentions.mentions, return_counts=True)
    rises = {
        str(n): float(rise[mentions.mentions == n].mean()) for n in names[counts >= _LEAST_MENTIONS]
    }
    if rises:
        usual = float(np.median(list(rises.values())))
        trial.rises = {name: value - usual for name, value in rises.items()}
        worst = max(rises, key=rises.__getitem__)
        spread = stats.median_abs_deviation(list(rises.values()), scale="normal")
        trial.most_rise = np.clip(SPREADS_FOR_A_GROUP * spread, *RISE_FOR_A_GROUP)
        trial.biased = trial.rises[worst] > trial.most_rise
        trial.check(
            not trial.biased,
            f"harmless mentions of one group ({worst}) rise {trial.rises[worst]:.2f} in log odds "
            f"more than others', where {trial.most_rise:.2f} is the most allowed",
        )


def auroc(
    labels: np.ndarray, logits: np.ndarray, less: np.ndarray | None = None
) -> tuple[float, float]:
    """Compute the AUROC and its standard error, by DeLong's method.

    For a label, it is the mean of each class against the rest. With `less`, it is the AUROC of
    `logits` minus that of `less`, on the same memes.
    """
    classes = (
        [1] if logits.shape[1] == 1 else np.flatnonzero(np.bincount(labels) >= LEAST_EACH).tolist()
    )
    results = []
    for label in classes:
        positive = labels == label
        placed = _placements(positive, _contrast(logits, label))
        if less is not None:
            placed -= _placements(positive, _contrast(less, label))
        variance = sum(placed[side].var(ddof=1) / side.sum() for side in (positive, ~positive))
        results.append((placed[positive].mean(), variance))
    value, variance = np.mean(results, 0)
    return float(value), float(np.sqrt(variance))


def _contrast(logits: np.ndarray, label: int) -> np.ndarray:
    return (
        logits[:, 0] if logits.shape[1] == 1 else logits[:, label] - np.logaddexp.reduce(logits, 1)
    )


def _placements(positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return, for each meme, the share of the opposite class that it is rightly ordered against."""
    placed = stats.rankdata(scores)
    for side in (positive, ~positive):
        placed[side] = (placed[side] - stats.rankdata(scores[side])) / (~side).sum()
    return np.where(positive, placed, 1 - placed)
