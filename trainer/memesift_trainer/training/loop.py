"""Run the training loop, which every stage of every recipe shares."""

import math
import random
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor, nn

from memesift_trainer.training.losses import Loss
from memesift_trainer.training.stage_dataset import Batch, StageDataset

CHECKPOINT_SECONDS = 60

_WARM_UP = 0.05
_OPTIMISERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": partial(torch.optim.AdamW, fused=True),
    "adamax": torch.optim.Adamax,
    "sgd": partial(torch.optim.SGD, momentum=0.9),
}


def trainable_weights(dataset: StageDataset) -> dict[str, Tensor]:
    """Return the weights and statistics that a stage changes, by name."""
    network, tunes = dataset.model.network, dataset.stage.tunes
    prefixes = [prefix for head in dataset.heads for prefix in network.heads.prefixes(head)]
    prefixes += [f"{tower}." for tower in tunes]
    prefixes += ["picture.emotion.", "heads.adapter."] * ("emotion" in tunes)
    return {
        name: value
        for name, value in network.state_dict(keep_vars=True).items()
        # A pretrained vocabulary stays as it is: it is most of a bundle's size, and of no gain.
        if name.startswith(tuple(prefixes)) and not name.startswith("text.encoder.embeddings.")
    }


def fit(
    dataset: StageDataset,
    rows: np.ndarray,
    seed: int,
    title: str,
    branch_weights: Sequence[float] = (1, 1, 1),
    anchor: dict[str, Tensor] | None = None,
    checkpoint: Path | None = None,
    after_epoch: Callable[[], None] = lambda: None,
) -> None:
    """Train the dataset's model on `rows`.

    The penalty pulls the weights towards `anchor`. Progress is saved to `checkpoint`, and resumed
    from it if it exists.
    """
    stage, model = dataset.stage, dataset.model
    state = trainable_weights(dataset)
    model.network.requires_grad_(False)
    weights = {k: v.requires_grad_() for k, v in state.items() if isinstance(v, nn.Parameter)}
    optimiser = _OPTIMISERS[stage.optimiser](
        weights.values(), stage.learning_rate, weight_decay=stage.weight_decay
    )
    labels, importance = dataset.labels.to(model.device), dataset.weights.to(model.device)
    losses = [Loss(stage, len(h.names), labels[rows, n]) for n, h in enumerate(dataset.heads)]
    for number, loss in enumerate(losses):
        state |= {f"soft.{number}": loss.soft_labels, f"gathered.{number}": loss.gathered}

    def batch_loss(batch: Batch) -> Tensor:
        logits, total = dataset.logits(batch), _penalty(weights, anchor or {}, stage.penalty)
        for number, (head, loss) in enumerate(zip(dataset.heads, losses, strict=True)):
            shares = list(branch_weights)
            if model.network.heads.specs[head.name].kind == "late":  # its sides learn apart
                shares[0] = 0
            for share, branch in zip(shares, logits[head.name], strict=False):
                each = loss(branch, labels[batch[0], number]) * importance[batch[0]]
                total = total + share * each.mean()
        return total

    torch.manual_seed(seed)
    done, saved_at = _resume(checkpoint, state, optimiser), time.monotonic()
    step = 0
    with Progress(transient=True, disable=not sys.stdout.isatty()) as progress:
        task = progress.add_task(title, total=None)
        for epoch in range(stage.epochs):
            batches = dataset.epoch(rows, random.Random(f"{seed} {epoch}"))
            steps = stage.epochs * len(batches)
            _set_modes(dataset)
            for batch in batches:
                if (step := step + 1) <= done:
                    continue
                rate = min(step / math.ceil(_WARM_UP * steps), (steps + 1 - step) / steps)
                optimiser.param_groups[0]["lr"] = stage.learning_rate * rate
                optimiser.zero_grad()
                batch_loss(batch).backward()
                nn.utils.clip_grad_norm_(weights.values(), 1)
                optimiser.step()
                progress.update(task, total=steps, completed=step)
                if checkpoint and time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                    _save(checkpoint, step, state, optimiser)
                    print(f"{title}: step {step:,} of {steps:,}", flush=True)
                    saved_at = time.monotonic()
            if step >= done:
                for loss in losses:
                    loss.end_epoch()
                after_epoch()
    model.network.eval()


def _set_modes(dataset: StageDataset) -> None:
    network, stage = dataset.model.network, dataset.stage
    network.heads.train()
    network.picture.train("picture" in stage.tunes and stage.encoder_dropout)
    network.text.train("text" in stage.tunes and stage.encoder_dropout)


def _penalty(weights: dict[str, Tensor], anchor: dict[str, Tensor], strength: float) -> Tensor:
    changes: Iterable[Tensor] = (
        (value - anchor.get(name, 0)).square().sum()
        for name, value in weights.items()
        if strength and name.startswith("heads.") and value.dim() > 1
    )
    return strength * sum(changes, torch.zeros(()))


def _save(
    file: Path, step: int, state: dict[str, Tensor], optimiser: torch.optim.Optimizer
) -> None:
    draft = file.with_suffix(".draft")
    progress = {"step": step, "state": state, "optimiser": optimiser.state_dict()}
    torch.save(progress | {"random": torch.get_rng_state()}, draft)
    draft.replace(file)


@torch.no_grad()
def _resume(file: Path | None, state: dict[str, Tensor], optimiser: torch.optim.Optimizer) -> int:
    if not (file and file.exists()):
        return 0
    saved = torch.load(file, weights_only=True)
    for name, value in state.items():
        value.copy_(saved["state"][name])
    optimiser.load_state_dict(saved["optimiser"])
    torch.set_rng_state(saved["random"])
    print(f"Resuming after step {saved['step']:,}.", flush=True)
    return saved["step"]
