"""The OCR half of `benchmarks.gpu`. RapidOCR's wheel holds its weights, and the memes are drawn."""

import random
from collections.abc import Callable
from types import SimpleNamespace

from PIL import Image
from rapidfuzz import fuzz

from benchmarks.eager import Eager
from memesift import samples
from memesift_models.ocr.batched import BatchedNetworks
from memesift_models.ocr.handler import ReaderHandler
from memesift_models.ocr.rapid import RapidReader
from memesift_models.ocr.served import ServedNetworks
from memesift_models.text.spelling import english

_BATCH = 32
_COMPARED = 20


def drawn_memes(count: int, seed: int) -> list[Image.Image]:
    rng, words = random.Random(seed), [w for w in english() if w.isalpha()][:3_000]
    memes = []
    for _ in range(count):
        scene = rng.choice([samples.cat, samples.robot, samples.mountains])
        halves = (" ".join(rng.sample(words, rng.randint(3, 9))).upper() for _ in range(2))
        size = (rng.randint(400, 900), rng.randint(400, 900))
        memes.append(samples.meme(scene, *halves).resize(size))
    return memes


def open_reader(device: str) -> Callable[[list[bytes]], list[bytes]]:
    """Open the OCR handler as a function that batches requests as TorchServe does.

    On a CPU it runs the GPU's code.
    """
    options = {"device": device, "threads": 1}
    context = SimpleNamespace(model_yaml_config={"handler": options}, system_properties={})
    handler = ReaderHandler()
    handler.initialize(context)
    if device == "cpu":
        handler.networks = BatchedNetworks(Eager)

    def handle(bodies: list[bytes]) -> list[bytes]:
        batches = (bodies[start : start + _BATCH] for start in range(0, len(bodies), _BATCH))
        return [
            a for batch in batches for a in handler.handle([{"body": b} for b in batch], context)
        ]

    return handle


def reading_requests(
    handle: Callable[[list[bytes]], list[bytes]], memes: list[Image.Image]
) -> list[bytes]:
    """Record every request that a reader sends for these memes, and check its captions.

    The captions must be like those that the CPU's networks read.
    """
    bodies: list[bytes] = []

    def post(body: bytes) -> bytes:
        bodies.append(body)
        return handle([body])[0]

    served = RapidReader(ServedNetworks(SimpleNamespace(post=post)))
    captions, plain = [" ".join(served.read(meme).lines) for meme in memes], RapidReader()
    ours = " ".join(captions[:_COMPARED])
    theirs = " ".join(line for meme in memes[:_COMPARED] for line in plain.read(meme).lines)
    if (alike := fuzz.ratio(ours, theirs)) < 97 or not theirs:
        raise SystemExit(f"The device's captions are only {alike:.1f}% like the CPU's.")
    print(f"captions against the CPU's: {alike:.1f}% alike")
    return bodies
