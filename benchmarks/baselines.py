"""The pipelines that memesift is compared with: library defaults, fp32, all cores."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
import transformers
from PIL import Image
from rapidocr import RapidOCR

SIGLIP = "google/siglip2-base-patch16-224"
VIT = "google/vit-base-patch16-224"
PIPELINES = {
    "assembled": ("ocr", "siglip picture", "toxic-bert"),
    "papers": (
        *("ocr", "vit", "second vit", "bert", "roberta", "distilbert", "resnet"),
        *("siglip picture", "siglip text"),
    ),
}


def _picture_step(name: str, model: torch.nn.Module):
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    return lambda image, _: model(**processor(images=image, return_tensors="pt"))


def _text_step(name: str, model: torch.nn.Module, **options: object):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return lambda _, text: model(**tokenizer(text, return_tensors="pt", truncation=True, **options))


@torch.inference_mode()
def seconds_per_meme(files: Sequence[Path]) -> dict[str, float]:
    """Time each pipeline and step, once loaded and warm. A step that both have is timed once."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    load = transformers.AutoModel.from_pretrained
    siglip, ocr = load(SIGLIP), RapidOCR(params={"Global.log_level": "error"})
    toxic = transformers.AutoModelForSequenceClassification.from_pretrained("unitary/toxic-bert")
    steps = {
        "siglip picture": _picture_step(SIGLIP, siglip.vision_model),
        "siglip text": _text_step(SIGLIP, siglip.text_model, padding="max_length", max_length=64),
        "toxic-bert": _text_step("unitary/toxic-bert", toxic),
    }
    for step, name in {"vit": VIT, "second vit": VIT, "resnet": "microsoft/resnet-50"}.items():
        steps[step] = _picture_step(name, load(name))
    for step, name in {
        "bert": "google-bert/bert-base-uncased",
        "roberta": "FacebookAI/roberta-base",
        "distilbert": "distilbert/distilbert-base-uncased",
    }.items():
        steps[step] = _text_step(name, load(name))

    seconds: Counter[str] = Counter()
    for count, file in enumerate([*files[:2], *files]):
        if count == 2:
            seconds.clear()
        start = time.perf_counter()
        image = Image.open(file).convert("RGB")
        caption = " ".join(ocr(image).txts or ())
        seconds["ocr"] += time.perf_counter() - start
        for step, run in steps.items():
            start = time.perf_counter()
            run(image, caption)
            seconds[step] += time.perf_counter() - start
    totals = {
        name: sum(seconds[step] for step in step_names) for name, step_names in PIPELINES.items()
    }
    return {name: total / len(files) for name, total in (totals | dict(seconds)).items()}
