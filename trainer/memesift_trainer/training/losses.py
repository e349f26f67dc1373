"""Compute a head's loss for each example."""

import torch
from torch import Tensor
from torch.nn import functional

from memesift_trainer.recipes.recipe import Stage

_FOCAL_GAMMA = 2
_SOFT_SHARE = 0.5


class Loss:
    """One head's loss in a stage. The class weights come from `labels`, the training rows'."""

    def __init__(self, stage: Stage, classes: int, labels: Tensor) -> None:
        self._stage = stage
        counts = labels[labels >= 0].bincount(minlength=classes).clamp(min=1)
        even = counts.sum() / (classes * counts)
        self._class_weights = even if stage.balance == "weights" else torch.ones_like(even)
        # Online label smoothing (Zhang et al. 2021): a class's soft label is the mean of the last
        # epoch's right predictions for it.
        self.soft_labels = torch.full((classes, classes), 1 / classes, device=labels.device)
        self.gathered = torch.zeros_like(self.soft_labels)

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return each example's loss, which is zero for an example that has no label."""
        known, labels = labels >= 0, labels.clamp(min=0)
        loss = functional.cross_entropy(
            logits, labels, reduction="none", label_smoothing=self._stage.smoothing
        )
        if self._stage.loss == "focal":
            loss = loss * (1 - logits.softmax(1).gather(1, labels[:, None])[:, 0]) ** _FOCAL_GAMMA
        elif self._stage.loss == "online_smoothing":
            soft = functional.cross_entropy(logits, self.soft_labels[labels], reduction="none")
            loss = torch.lerp(loss, soft, _SOFT_SHARE)
            right = known & (logits.argmax(1) == labels)
            self.gathered.index_add_(0, labels[right], logits.detach().softmax(1)[right])
        return loss * self._class_weights[labels] * known

    def end_epoch(self) -> None:
        totals = self.gathered.sum(1, keepdim=True)
        self.soft_labels.copy_(torch.where(totals > 0, self.gathered / totals, self.soft_labels))
        self.gathered.zero_()
