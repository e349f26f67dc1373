"""Say why a retrained bundle was let through or not."""

from collections.abc import Sequence

from sklearn.metrics import roc_curve

from memesift_trainer.evaluation.plots import as_data_url, new_figure, render
from memesift_trainer.retraining.gate import Trial

_GROUPS_SHOWN = 14


def report(summary: str, live: str, count: int, trials: Sequence[Trial]) -> str:
    plotted = [(trial, _plot(trial)) for trial in trials]
    values = {"summary": summary, "live": live, "count": count, "trials": plotted}
    return render("retraining.html", title="Retraining", **values)


def _plot(trial: Trial) -> str | None:
    if not (trial.newest and trial.head.is_risk):
        return None
    figure, (curves, groups) = new_figure(2)
    labels, *both = trial.newest
    for name, logits in zip(("live", "retrained"), both, strict=True):
        curves.plot(*roc_curve(labels, logits[:, 0])[:2], label=name)
    curves.set(
        title="The newest decisions", xlabel="allowed memes flagged", ylabel="removed memes caught"
    )
    curves.legend()
    shown = sorted(trial.rises, key=trial.rises.__getitem__)[-_GROUPS_SHOWN:]
    groups.barh(shown, [trial.rises[name] for name in shown])
    groups.axvline(trial.most_rise, color="#b42318", linestyle="--", label="the most allowed")
    groups.set(title="Harmless mentions of a group", xlabel="rise in log odds, beyond others'")
    groups.legend(loc="lower right")
    return as_data_url(figure)
