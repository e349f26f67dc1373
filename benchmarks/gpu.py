"""Time the handlers on a GPU beside plain transformers, and check them against the CPU.

It needs no downloads: the real architectures get random weights, which cost what trained ones
do. Only the timings and the agreement mean anything; the scores are thrown away.
"""

import argparse
import json
import string
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
import transformers
from safetensors.torch import save
from tokenizers import BertWordPieceTokenizer

from memesift_models.bundles.bundle import (
    DEFAULT_BUNDLE,
    MANIFEST_FILE,
    WEIGHTS_FILE,
    Bundle,
    write_bundle,
)
from memesift_models.bundles.manifest import TEMPLATE_WIDTH, Manifest
from memesift_models.network.network import Network
from memesift_models.serving import wire
from memesift_models.serving.analysis import Subject
from memesift_models.serving.handler import Handler
from memesift_models.text.spelling import mend
from memesift_models.text.tokens import Windows, pad

REQUEST_MEMES = 32


def random_bundle(folder: Path, words: list[str]) -> Bundle:
    """Write a bundle of random weights in the default one's shapes: SigLIP 2 base and MiniLM-L6."""
    picture, text = folder / "picture", folder / "text"
    transformers.SiglipVisionModel(transformers.SiglipVisionConfig()).save_pretrained(picture)
    config = transformers.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
    transformers.BertModel(config).save_pretrained(text)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    BertWordPieceTokenizer(vocabulary).save(str(text / "tokenizer.json"))

    manifest = json.loads((DEFAULT_BUNDLE / MANIFEST_FILE).read_bytes())
    manifest["encoders"] |= {"picture": str(picture), "text": str(text)}
    weights = save(Network(Manifest(**manifest)).heads.state_dict(prefix="heads."))
    return write_bundle(folder, {WEIGHTS_FILE: weights}, manifest | {"recipe": "random"})


def random_memes(count: int, side: int, words: list[str], seed: int) -> list[Subject]:
    """Generate memes whose captions have a median of 20 words and a long tail, as real ones do."""
    rng = np.random.default_rng(seed)
    blocks = rng.integers(0, 256, (count, side // 16, side // 16, 3), np.uint8)
    frames = blocks.repeat(16, 1).repeat(16, 2)
    lengths = rng.lognormal(np.log(20), 0.7, count).astype(int).clip(0, 120)
    captions = [" ".join(words[i] for i in rng.integers(len(words), size=n)) for n in lengths]
    return [Subject([frame], caption) for frame, caption in zip(frames, captions, strict=True)]


def rate(memes: int, work: Callable[[], object]) -> float:
    """Measure memes a second, as the median of 9 calls after 2 that warm up."""
    seconds = []
    for _ in range(11):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return round(memes / float(np.median(seconds[2:])), 1)


def open_handler(bundle: Bundle, device: str) -> Callable[[list[dict[str, bytes]]], list[bytes]]:
    options = {"bundle": bundle.folder, "device": device, "precision": "fp32", "threads": 2}
    context = SimpleNamespace(model_yaml_config={"handler": options}, system_properties={})
    handler = Handler()
    handler.initialize(context)
    return lambda requests: handler.handle(requests, context)


def as_requests(memes: list[Subject]) -> list[dict[str, bytes]]:
    starts = range(0, len(memes), REQUEST_MEMES)
    return [{"body": wire.pack_subjects(memes[i : i + REQUEST_MEMES])} for i in starts]


@torch.inference_mode()
def agreement(bundle: Bundle, memes: list[Subject], answers: list[bytes]) -> dict[str, float]:
    """Compare the handler's answers with the network's in fp32 on the CPU. Exit if they differ."""
    network = Network.trained(bundle)
    pictures = network.picture(torch.from_numpy(np.stack([meme.frames[0] for meme in memes])))
    windows = Windows(bundle.manifest.encoders)([mend(meme.words) for meme in memes])
    texts = network.text(*map(torch.from_numpy, pad([each[0] for each in windows])))
    scores = network.heads(pictures, texts)[:, :-TEMPLATE_WIDTH]
    pictures = pictures[:, : network.picture.parts[0]]
    got = [wire.unpack_analyses(answer) for answer in answers]
    got_pictures, got_texts, got_scores = (
        torch.from_numpy(np.concatenate([getattr(each, part) for each in got]))
        for part in ("picture_vectors", "text_vectors", "scores")
    )
    result = {
        "least picture cosine": torch.cosine_similarity(pictures, got_pictures).min().item(),
        "least text cosine": torch.cosine_similarity(texts, got_texts).min().item(),
        "largest score gap": (scores - got_scores).abs().max().item(),
    }
    # Random weights make all pictures' vectors alike, so check too that no rows changed places.
    in_place = (got_pictures @ pictures.T).argmax(1) == torch.arange(len(memes))
    picture_cosine, text_cosine, score_gap = result.values()
    if not (min(picture_cosine, text_cosine) > 0.99 and score_gap < 0.01 and in_place.all()):
        raise SystemExit(f"The device disagrees with the CPU: {result}")
    return {name: round(value, 5) for name, value in result.items()}


@torch.inference_mode()
def plain_rates(bundle: Bundle, memes: list[Subject], device: str, sizes: list[int]) -> list[float]:
    """Time both encoders through transformers in fp16, given the same bytes and captions."""
    encoders = bundle.manifest.encoders
    vision = transformers.SiglipVisionModel.from_pretrained(encoders.picture).to(device).half()
    bert = transformers.BertModel.from_pretrained(encoders.text).to(device).half()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=f"{encoders.text}/tokenizer.json", pad_token="[PAD]"
    )

    def run(batch: list[Subject]) -> object:
        frames = torch.from_numpy(np.stack([meme.frames[0] for meme in batch])).to(device)
        pixels = frames.permute(0, 3, 1, 2).half() / 127.5 - 1
        pictures = vision(pixels, interpolate_pos_encoding=True).pooler_output
        tokens = tokenizer([meme.words for meme in batch], padding=True, return_tensors="pt")
        return pictures.cpu(), bert(**tokens.to(device)).last_hidden_state.mean(1).cpu()

    return [rate(size, lambda size=size: run(memes[:size])) for size in sizes]


def time_with_ocr(
    bundle: Bundle, handle: Callable, memes: list[Subject], device: str, seed: int
) -> None:
    """Time the server's share of OCR. Decoding, boxing and cutting lines are left to workers."""
    # Imported late, so that the other figures need only the models' libraries.
    from benchmarks import gpu_reader, gpu_served

    read, count, requests = gpu_reader.open_reader(device), len(memes), as_requests(memes)
    bodies = gpu_reader.reading_requests(read, gpu_reader.drawn_memes(count, seed))
    print("memes a second, OCR's handler:", rate(count, lambda: read(bodies)))
    print("both handlers, in turn:", rate(count, lambda: (read(bodies), handle(requests))))
    if not gpu_served.has_java():
        print("There is no Java, so TorchServe is not timed.")
        return
    scoring = [(wire.MODEL_NAME, each["body"]) for each in requests]
    both = scoring + [(wire.READER_NAME, body) for body in bodies]
    with gpu_served.serving(bundle.folder / "home", bundle.folder, device) as send:
        print("through TorchServe:", rate(count, lambda: send(scoring)))
        print("through TorchServe, with OCR:", rate(count, lambda: send(both)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 32, 64, 128, 256, 512, 1024])
    parser.add_argument("--read", type=int, default=256, help="Memes for the figures with OCR.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    sizes, on_gpu = options.sizes, options.device == "cuda"
    torch.manual_seed(options.seed)
    spellings = np.random.default_rng(options.seed).choice(list(string.ascii_lowercase), (9000, 5))
    words = sorted({"".join(letters) for letters in spellings})
    print(torch.cuda.get_device_name() if on_gpu else "CPU", "torch", torch.__version__, options)

    with tempfile.TemporaryDirectory() as folder:
        bundle = random_bundle(Path(folder), words)
        memes = random_memes(
            max(*sizes, options.read), bundle.manifest.encoders.picture_side, words, options.seed
        )
        sample = memes[:300]

        start = time.perf_counter()
        handle = open_handler(bundle, options.device)
        answers = handle(as_requests(sample))
        print(f"loading and first batch: {time.perf_counter() - start:.1f} s")
        print("against the CPU:", agreement(bundle, sample, answers))
        ours = [rate(n, lambda r=as_requests(memes[:n]): handle(r)) for n in sizes]  # noqa: B008
        print("batch", *sizes, sep="\t")
        print("handler", *ours, sep="\t")
        plain = plain_rates(bundle, memes, options.device, sizes)
        print("plain", *plain, sep="\t")
        print(f"best against best: {max(ours) / max(plain):.2f}x")

        if on_gpu:
            del handle
            torch.cuda.empty_cache()
            handle = open_handler(bundle, "cuda")
            handle(as_requests(memes[:1]))
            total = torch.cuda.get_device_properties(0).total_memory
            limit = torch.cuda.memory_reserved() + 150 * 2**20
            torch.cuda.set_per_process_memory_fraction(limit / total)
            print("with 150 MB to spare:", agreement(bundle, sample, handle(as_requests(sample))))
            torch.cuda.set_per_process_memory_fraction(1.0)
            handle = open_handler(bundle, "cuda")

        time_with_ocr(bundle, handle, memes[: options.read], options.device, options.seed)


if __name__ == "__main__":
    main()
