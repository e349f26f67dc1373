"""Show which regions and which words drove a label or a risk."""

import io
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from memesift_core.errors import UserError
from memesift_models.bundles.adjustments import columns
from memesift_models.bundles.bundle import Bundle, ServingConfig
from memesift_models.media.decode import Picture, resize_square
from memesift_models.network.network import Network
from memesift_models.text.spelling import for_encoder
from memesift_models.text.tokens import Windows, pad

_MOST_WORDS = 60
_WORDS_SHOWN = 18


@dataclass(frozen=True)
class Explanation:
    title: str
    regions: np.ndarray | None
    """The Grad-CAM map, from 0 to 1. None for a head that never sees the picture."""
    words: list[tuple[str, float]]
    """Each word, and how far the score's log odds fall without it."""
    png: bytes


def explain(config: ServingConfig, data: bytes, caption: str, label: str) -> Explanation:
    """Explain one score of a picture with its caption.

    `label` is `head=class`, or a head's name, which means its top class. Raises `UserError` if
    there is no such head or class.
    """
    name, _, wanted = label.partition("=")
    owners = {
        head.name: (bundle, head) for bundle in config.bundles() for head in bundle.manifest.heads
    }
    if name not in owners:
        raise UserError(f"There is no label or risk `{name}`. There are {', '.join(owners)}.")
    bundle, head = owners[name]
    if wanted and wanted not in head.classes:
        raise UserError(
            f"`{name}` has no class {wanted}. It has {', '.join(head.classes) or 'none'}."
        )
    network, frame = _network(bundle.folder), next(iter(Picture(data)))
    scorer = _Scorer(bundle, network, name)

    maps: list[Tensor] = []

    def keep(_: object, __: object, output: Tensor) -> Tensor:
        maps.append(output.detach().requires_grad_())
        return maps[-1]

    last = network.picture.last_map()
    hook = last and last.register_forward_hook(keep)
    picture = network.picture(
        torch.from_numpy(resize_square(frame, network.picture.side)[None].copy())
    )
    if hook:
        hook.remove()
    words = caption.split()
    variants = [words] + [
        words[:at] + words[at + 1 :] for at in range(min(len(words), _MOST_WORDS))
    ]
    texts = scorer.texts([" ".join(each) for each in variants])
    scores = scorer.scores(picture.expand(len(texts), -1), texts)
    index = head.classes.index(wanted) if wanted else int(scores[0].argmax())
    odds = torch.logit(scores[:, index], 1e-6)
    drops = list(zip(words, (odds[0] - odds[1:]).tolist(), strict=False))
    regions = _grad_cam(odds[0], maps[0]) if maps and head.reads != "words" else None
    title = f"{name}{'' if head.is_risk else ': ' + head.classes[index]} {scores[0, index]:.2f}"
    return Explanation(title, regions, drops, _draw(title, frame, regions, drops))


class _Scorer:
    def __init__(self, bundle: Bundle, network: Network, head: str) -> None:
        self._network, self._encoders = network, bundle.manifest.encoders
        self._columns, self._layer = (
            columns(bundle.manifest.heads)[head],
            bundle.adjustments.get(head),
        )

    def texts(self, captions: list[str]) -> Tensor:
        windows = Windows(self._encoders)([for_encoder(each, self._encoders) for each in captions])
        return self._network.text(*map(torch.from_numpy, pad([each[0] for each in windows])))

    def scores(self, picture: Tensor, text: Tensor) -> Tensor:
        scores = self._network.heads(picture, text)[:, self._columns]
        if self._layer is None:
            return scores
        # This repeats `adjustments.adjust` in PyTorch, so that gradients can pass through it.
        network = self._network
        vectors = torch.cat(
            [picture[:, : network.picture.parts[0]], text[:, : network.text.parts[0]]], 1
        )
        layer, is_risk = torch.tensor(self._layer), scores.shape[1] == 1
        logits = torch.logit(scores, 1e-6) if is_risk else scores.clamp(min=1e-6).log()
        logits = logits * (1 + layer[:, -2]) + vectors @ layer[:, :-2].T + layer[:, -1]
        return logits.sigmoid() if is_risk else logits.softmax(1)


@lru_cache(2)
def _network(folder: Path) -> Network:
    return Network.trained(Bundle.open(folder))


def _grad_cam(odds: Tensor, states: Tensor) -> np.ndarray:
    """Weigh each channel of a map by its mean gradient. A transformer's patches are its map."""
    [gradients] = torch.autograd.grad(odds, states)
    if states.dim() == 3:
        side = int(states.shape[1] ** 0.5)
        states, gradients = (
            each[:, -side * side :].mT.unflatten(2, (side, side)) for each in (states, gradients)
        )
        states = states - states.mean((2, 3), keepdim=True)  # what all patches share points nowhere
    heat = (states * gradients.mean((2, 3), keepdim=True)).sum(1)[0].relu().detach().numpy()
    return heat / (heat.max() + 1e-12)


def _draw(
    title: str, frame: Image.Image, regions: np.ndarray | None, words: list[tuple[str, float]]
) -> bytes:
    figure = Figure((11, 5.5), layout="constrained")
    figure.suptitle(title, fontsize=15)
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    left.imshow(frame)
    left.axis("off")
    left.set_title("This head reads only words" if regions is None else "Regions that raised it")
    if regions is not None:
        heat = np.asarray(
            Image.fromarray(regions).resize((256, 256), Image.Resampling.BICUBIC)
        ).clip(0, 1)
        glow = colormaps["inferno"](heat)
        glow[..., 3] = 0.35 + 0.35 * heat
        left.imshow(glow, extent=(0, frame.width, frame.height, 0))
    strongest = sorted(sorted(range(len(words)), key=lambda at: -abs(words[at][1]))[:_WORDS_SHOWN])
    drops = [words[at][1] for at in strongest]
    right.barh(range(len(drops)), drops, color=["#c2410c" if f > 0 else "#2563eb" for f in drops])
    right.set_yticks(range(len(drops)), [words[at][0][:20] for at in strongest], parse_math=False)
    right.invert_yaxis()
    right.axvline(0, color="black", linewidth=0.8)
    right.set_title("Words that lowered or raised it" if words else "It has no caption")
    right.set_xlabel("log odds lost without the word")
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    return file.getvalue()
