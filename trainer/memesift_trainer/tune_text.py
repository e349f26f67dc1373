"""Fine-tune the text encoder together with the heads that read words alone."""

import math
import random
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from rich.progress import track
from torch import Tensor, nn
from torch.nn import functional

from memesift_models.network import TextTower
from memesift_models.runtimes.hardware import fastest_precision
from memesift_models.tokens import Windows, pad
from memesift_trainer.examples import Example, label_index
from memesift_trainer.recipe import HeadRecipe, Recipe

# Marks of the data sets' own sites, which no caption carries.
_SITE_MARKS = re.compile(r"@\w+|https?://\S+|\bURL\b|\[NAME\]|\[RELIGION\]|&amp;| \|")
_PUNCTUATION = re.compile(r"[^\w\s']")
_EMPTY_COPIES = 100
_SORTED_BATCHES = 50

# A window of tokens, the position of its head, and its label.
_Row = tuple[list[int], int, int]


def tune_text(
    recipe: Recipe, examples: Mapping[HeadRecipe, list[Example]], device: str
) -> dict[str, Tensor]:
    """The trained weights, named as in `Network`. Word embeddings stay as they were."""
    torch.manual_seed(recipe.seed)
    chance = random.Random(recipe.seed)
    windows = Windows(recipe.encoders)
    tower = TextTower(recipe.encoders).to(device).train()
    tower.encoder.embeddings.requires_grad_(False)
    heads = list(examples)
    layers = nn.ModuleDict({head.name: nn.Linear(tower.width, head.width) for head in heads})
    model = nn.ModuleDict({"text": tower, "heads": nn.ModuleDict({"layers": layers})}).to(device)
    trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}

    batches = [
        batch
        for _ in range(recipe.tuning.epochs)
        for batch in _batches(_rows(examples, windows, chance), recipe.tuning.batch, chance)
    ]
    optimiser = torch.optim.AdamW(trained.values(), recipe.tuning.learning_rate, fused=True)
    warm_up = math.ceil(0.05 * len(batches))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / warm_up, 1 - step / len(batches))
    )
    bf16 = device == "cuda" or fastest_precision() == "bf16"
    for batch in track(batches, "Tuning the text encoder"):
        tokens, owners, labels = zip(*batch, strict=True)
        with torch.autocast(device, torch.bfloat16, enabled=bf16):
            vectors = tower(*(torch.from_numpy(array).to(device) for array in pad(tokens, 8)))
        owner, label = torch.tensor([owners, labels], device=device)
        losses = [
            _losses(head, layers[head.name](vectors), label * (owner == index)) * (owner == index)
            for index, head in enumerate(heads)
        ]
        optimiser.zero_grad()
        torch.stack(losses).sum(0).mean().backward()
        nn.utils.clip_grad_norm_(trained.values(), 1)
        optimiser.step()
        schedule.step()
    return {name: weight.detach().half().cpu() for name, weight in trained.items()}


@torch.inference_mode()
def text_vectors(tower: TextTower, windows: Windows, texts: Sequence[str]) -> np.ndarray:
    """The vector of each text's first window."""
    tokens = [each[0] for each in windows(texts)]
    order = np.argsort([len(window) for window in tokens])
    device = next(tower.parameters()).device
    vectors = np.empty((len(texts), tower.width), np.float32)
    for start in track(range(0, len(order), 64), "Encoding words", transient=True):
        rows = order[start : start + 64]
        inputs = (torch.from_numpy(array).to(device) for array in pad([tokens[i] for i in rows]))
        vectors[rows] = tower(*inputs).cpu().numpy()
    return vectors


def _losses(head: HeadRecipe, logits: Tensor, labels: Tensor) -> Tensor:
    if head.is_risk:  # against a logit of zero, a softmax is the sigmoid that is served
        logits = functional.pad(logits, (1, 0))
    return functional.cross_entropy(logits, labels, reduction="none", label_smoothing=0.02)


def _rows(
    examples: Mapping[HeadRecipe, list[Example]], windows: Windows, chance: random.Random
) -> list[_Row]:
    rows = []
    for index, (head, own) in enumerate(examples.items()):
        pairs = [(_as_caption(each.text, chance), each.label) for each in own if not each.held_out]
        if head.without_words is not None:
            pairs += [("", label_index(head, head.without_words))] * _EMPTY_COPIES
        tokens = windows([text for text, _ in pairs])
        rows += [(each[0], index, label) for each, (_, label) in zip(tokens, pairs, strict=True)]
    return rows


def _as_caption(text: str, chance: random.Random) -> str:
    text = _SITE_MARKS.sub(" ", text)
    return _PUNCTUATION.sub(" ", text) if chance.random() < 0.5 else text


def _batches(rows: list[_Row], size: int, chance: random.Random) -> Iterator[list[_Row]]:
    """Shuffled batches of like lengths, which need little padding."""
    chance.shuffle(rows)
    for start in range(0, len(rows), size * _SORTED_BATCHES):
        pool = sorted(rows[start : start + size * _SORTED_BATCHES], key=lambda row: len(row[0]))
        batches = [pool[offset : offset + size] for offset in range(0, len(pool), size)]
        yield from chance.sample(batches, len(batches))
